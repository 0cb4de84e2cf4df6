//! The types of values.

/// The types, in the order in which OPA sorts them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
    Set,
}

const NAMES: [(Type, &str); 7] = [
    (Type::Null, "null"),
    (Type::Boolean, "boolean"),
    (Type::Number, "number"),
    (Type::String, "string"),
    (Type::Array, "array"),
    (Type::Object, "object"),
    (Type::Set, "set"),
];

impl Type {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Some(NAMES.iter().find(|(_, other)| *other == name)?.0)
    }
}

/// The types that a value may have. Only a hidden one can have several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Types(u8);

impl Types {
    pub const ANY: Self =
        Self::COLLECTIONS.with(&[Type::Null, Type::Boolean, Type::Number, Type::String]);
    pub const COLLECTIONS: Self = Self::of(&[Type::Array, Type::Object, Type::Set]);

    pub const fn of(types: &[Type]) -> Self {
        Self(0).with(types)
    }

    const fn with(self, types: &[Type]) -> Self {
        match types {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u8).with(rest),
        }
    }

    pub fn has(self, wanted: Type) -> bool {
        self.meets(wanted.into())
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The type, if there is just one.
    pub fn only(self) -> Option<Type> {
        (self.0.count_ones() == 1).then(|| NAMES[self.0.trailing_zeros() as usize].0)
    }
}

impl From<Type> for Types {
    fn from(only: Type) -> Self {
        Self(1 << only as u8)
    }
}
