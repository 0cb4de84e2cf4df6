//! Walks the fields of a Protobuf message without decoding them, so that fields which a later protocol
//! adds are kept as they are.

/// One field of a message.
pub(super) struct Field<'a> {
    pub number: u64,
    /// The field with its key, as it stands in the message.
    pub whole: &'a [u8],
    /// The bytes of its value. Those of a boolean are `[1]` or `[0]`.
    pub value: &'a [u8],
}

/// The fields in order. `None` if the message is malformed.
pub(super) fn fields(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let mut rest = message;
        let key = varint(&mut rest)?;
        let length = match key & 7 {
            0 => rest.iter().position(|byte| byte & 0x80 == 0)? + 1,
            1 => 8,
            2 => varint(&mut rest)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        let value = rest.split_off(..length)?;
        fields.push(Field {
            number: key >> 3,
            whole: message.split_off(..message.len() - rest.len())?,
            value,
        });
    }
    Some(fields)
}

/// The value of the field `number`, if the message has it.
pub(super) fn value_of(message: &[u8], number: u64) -> Option<&[u8]> {
    let mut all = fields(message)?.into_iter();
    Some(all.rfind(|field| field.number == number)?.value)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}
