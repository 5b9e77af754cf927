//! Names of states and actions, and their indices.

use foldhash::HashMap;

const ABSENT: u32 = u32::MAX;

/// The type of a column of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// Integers.
    Whole,
    /// Doubles.
    Double,
    /// Text.
    Text,
}

/// Distinct names in a fixed order.
#[derive(Clone, Debug, Default)]
pub struct Names {
    list: Vec<Box<str>>,
    by_text: HashMap<Box<str>, u32>,
    /// Large models number their states, and an array finds those without hashing.
    by_number: Vec<u32>,
    /// The type in which they came, if their table had types.
    pub stored_as: Option<NameKind>,
}

/// The value of a name such as `0` or `125`, with no sign or leading zero and at most seven digits.
#[inline]
pub(crate) fn as_number(name: &str) -> Option<usize> {
    let is_plain = matches!(name.as_bytes(), [b'0'] | [b'1'..=b'9', ..]) && name.len() <= 7;
    let digit = |value: usize, byte: u8| byte.is_ascii_digit().then(|| 10 * value + usize::from(byte - b'0'));
    if is_plain { name.bytes().try_fold(0, digit) } else { None }
}

/// The first few of `names`, quoted, for a message.
pub fn listing<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(12).map(|name| format!("{:?}", name.as_ref())).collect();
    match names.count() {
        0 if first.is_empty() => "none".to_owned(),
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

impl Names {
    /// The index of `name`.
    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        let found = as_number(name).map_or_else(|| self.by_text.get(name), |number| self.by_number.get(number));
        found.filter(|&&index| index != ABSENT).map(|&index| index as usize)
    }

    /// The index of the name that is this `number` in digits, if it has at most seven.
    #[inline]
    pub fn find_whole(&self, number: u64) -> Option<usize> {
        let found = self.by_number.get(usize::try_from(number).ok()?);
        found.filter(|&&index| index != ABSENT).map(|&index| index as usize)
    }

    /// The index of `name`, which is added at the end if it is new.
    #[inline]
    pub fn insert(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let index = self.list.len();
            if let Some(number) = as_number(name) {
                self.by_number.resize(self.by_number.len().max(number + 1), ABSENT);
                self.by_number[number] = index as u32;
            } else {
                self.by_text.insert(name.into(), index as u32);
            }
            self.list.push(name.into());
            index
        })
    }

    /// The name at `index`.
    pub fn get(&self, index: usize) -> &str {
        &self.list[index]
    }

    /// All names, in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.list.iter().map(AsRef::as_ref)
    }

    /// How many names there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.list.len()
    }
}

impl<T: AsRef<str>> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        let mut all = Self::default();
        for name in names {
            all.insert(name.as_ref());
        }
        all
    }
}
