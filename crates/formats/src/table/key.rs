//! A name that is only compared, and so need not be text where it is a whole number.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A name. Two are equal just when their texts are.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Key<'a> {
    /// One that is written in digits alone, with no leading zero.
    Whole(u64),
    /// Any other.
    Text(Cow<'a, str>),
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(text: Cow<'a, str>) -> Self {
        let is_plain = matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..]);
        is_plain.then(|| text.parse().ok()).flatten().map_or(Self::Text(text), Self::Whole)
    }

    #[inline]
    pub fn to_static(&self) -> Key<'static> {
        match self {
            Self::Whole(number) => Key::Whole(*number),
            Self::Text(text) => Key::Text(String::from(&**text).into()),
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Whole(number) => number.to_string().into(),
            Self::Text(text) => Cow::Borrowed(text),
        }
    }

    /// Its value, even if it has leading zeros.
    #[inline]
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Whole(number) => Some(*number),
            Self::Text(text) => text.parse().ok(),
        }
    }
}

impl Default for Key<'_> {
    fn default() -> Self {
        Self::Whole(0)
    }
}

impl From<String> for Key<'_> {
    fn from(text: String) -> Self {
        Self::new(text.into())
    }
}

impl From<Key<'_>> for String {
    fn from(key: Key<'_>) -> Self {
        key.text().into_owned()
    }
}

impl fmt::Debug for Key<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(out)
    }
}
