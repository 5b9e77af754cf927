//! The link that saves a page's certificate.

use std::hash::{DefaultHasher, Hash, Hasher};

use maud::{Markup, PreEscaped, html};

const LONGEST_STEM: usize = 32;

/// A name that tells this `certificate` from any other: the source in the `title`, and a hash of its text.
///
/// With one name for all, a browser would number the later files, and the command shown would check the first.
pub fn file_stem(title: &str, certificate: &str) -> String {
    let source = title.split(": ").next().unwrap_or(title);
    let file = source.rsplit(['/', '\\']).next().unwrap_or(source);
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let words: Vec<&str> = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = if words.is_empty() { "certificate".to_owned() } else { words.join("-").to_lowercase() };
    let mut hasher = DefaultHasher::new();
    certificate.hash(&mut hasher);
    format!("{name:.LONGEST_STEM$}-{:08x}", hasher.finish() >> 32)
}

/// A link that holds the file itself. Between single quotes, JSON needs almost no escapes, and so keeps its size.
pub fn link(certificate: &str, file_stem: &str) -> Markup {
    let mut link = format!("<a class=save download={file_stem}.json href='data:application/json,");
    for byte in certificate.bytes() {
        if (byte.is_ascii_graphic() || byte == b' ') && !b"'&#%<>?".contains(&byte) {
            link.push(byte.into());
        } else {
            link += &format!("%{byte:02X}");
        }
    }
    let link = PreEscaped(link + "'>Save the certificate</a>");
    html! {
        p { (link) " and check it with " code { "surestep verify " (file_stem) ".json" } ". It holds the problem and every witness." }
    }
}
