//! Source text, and places in it.

/// Something wrong at a place in a source text. The message never quotes a value, which may be a
/// secret.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub offset: usize,
    pub message: String,
}

impl Mistake {
    pub fn at(offset: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { offset, message }
    }

    /// Returns `file:line:column: message`.
    pub fn describe(&self, file: &str, text: &str) -> String {
        let before = &text[..text.floor_char_boundary(self.offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{file}:{line}:{column}: {}", self.message)
    }
}

/// Returns a file's text without a byte-order mark, and with every line ending in LF.
pub(crate) fn decode(file: &str, bytes: &[u8]) -> Result<String, String> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let mistake = Mistake::at(
            error.valid_up_to(),
            "this is not UTF-8; save the file as UTF-8",
        );
        mistake.describe(file, &String::from_utf8_lossy(bytes))
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
