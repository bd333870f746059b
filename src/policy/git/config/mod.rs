//! Reading git's config format, byte for byte as git does.

pub mod aliases;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::read_small;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Entry {
    /// `section.name` or `section.subsection.name`, with section and name in lower case.
    pub key: String,
    /// `None` for a name alone on its line, which means true.
    pub value: Option<Vec<u8>>,
}

impl Entry {
    pub fn path(&self) -> Option<&Path> {
        let value = self.value.as_ref().filter(|value| !value.is_empty())?;
        Some(Path::new(OsStr::from_bytes(value)))
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or(b"true"))
    }

    /// Whether git takes the value for `wanted`. A number counts only as 0 or 1.
    pub fn is(&self, wanted: bool) -> bool {
        let spellings: &[&str] = match wanted {
            true => &["true", "yes", "on", "1"],
            false => &["false", "no", "off", "0", ""],
        };
        spellings.contains(&self.text().to_ascii_lowercase().as_str())
    }
}

/// The entries of a config file. One that is missing or malformed has none that git would obey.
pub fn read(path: &Path) -> Vec<Entry> {
    let contents = read_small(path).ok();
    contents.as_deref().and_then(parse).unwrap_or_default()
}

/// The entries of a config, in order. `None` if git would reject it.
pub fn parse(contents: &[u8]) -> Option<Vec<Entry>> {
    let contents = contents.strip_prefix(b"\xef\xbb\xbf").unwrap_or(contents);
    let ends_line = |at: usize| contents[at..].starts_with(b"\r\n");
    let kept = (0..contents.len()).filter(|at| !ends_line(*at));
    let mut input = kept.map(|at| contents[at]).peekable();
    let mut section = String::new();
    let mut entries = Vec::new();
    while let Some(byte) = input.next() {
        match byte {
            b'\n' => {}
            _ if is_blank(byte) => {}
            b'#' | b';' => while input.next_if(|byte| *byte != b'\n').is_some() {},
            b'[' => section = header(&mut input)? + ".",
            _ if byte.is_ascii_alphabetic() => {
                let mut key = format!("{section}{}", byte.to_ascii_lowercase() as char);
                while let Some(byte) = input.next_if(|byte| is_name(*byte)) {
                    key.push(byte.to_ascii_lowercase().into());
                }
                while input.next_if(|byte| matches!(byte, b' ' | b'\t')).is_some() {}
                let value = match input.next() {
                    None | Some(b'\n') => None,
                    Some(b'=') => Some(value(&mut input)?),
                    Some(_) => return None,
                };
                // Git keeps keys and values as C strings.
                key.truncate(key.find('\0').unwrap_or(key.len()));
                entries.push(Entry { key, value });
            }
            _ => return None,
        }
    }
    Some(entries)
}

fn header(input: &mut Peekable<impl Iterator<Item = u8>>) -> Option<String> {
    let mut name = Vec::new();
    while let Some(byte) = input.next_if(|byte| is_name(*byte) || *byte == b'.') {
        name.push(byte.to_ascii_lowercase());
    }
    if input.next_if(|byte| is_blank(*byte)).is_some() {
        while input.next_if(|byte| is_blank(*byte)).is_some() {}
        input.next_if_eq(&b'"')?;
        name.push(b'.');
        loop {
            match input.next_if(|byte| *byte != b'\n')? {
                b'"' => break,
                b'\\' => name.push(input.next_if(|byte| *byte != b'\n')?),
                byte => name.push(byte),
            }
        }
    }
    input.next_if_eq(&b']')?;
    (!name.is_empty()).then(|| String::from_utf8_lossy(&name).into_owned())
}

fn value(input: &mut impl Iterator<Item = u8>) -> Option<Vec<u8>> {
    let (mut value, mut blanks) = (Vec::new(), Vec::new());
    let (mut quoted, mut comment) = (false, false);
    loop {
        match input.next().unwrap_or(b'\n') {
            b'\n' => {
                value.truncate(value.iter().take_while(|byte| **byte != 0).count());
                return (!quoted).then_some(value);
            }
            _ if comment => {}
            byte if !quoted && is_blank(byte) => blanks.extend(value.first().map(|_| byte)),
            b'#' | b';' if !quoted => comment = true,
            byte => {
                value.append(&mut blanks);
                match byte {
                    b'"' => quoted = !quoted,
                    b'\\' => match input.next().unwrap_or(b'\n') {
                        b'\n' => {}
                        b't' => value.push(b'\t'),
                        b'b' => value.push(0x08),
                        b'n' => value.push(b'\n'),
                        byte @ (b'\\' | b'"') => value.push(byte),
                        _ => return None,
                    },
                    _ => value.push(byte),
                }
            }
        }
    }
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_ends_a_key_or_a_value() {
        let entries = parse(b"[core \"hookspath\0\"] x = hooks\0/y").unwrap();
        assert_eq!(entries[0].key, "core.hookspath");
        assert_eq!(entries[0].path(), Some(Path::new("hooks")));
    }

    #[test]
    fn values_lose_quotes_comments_and_outer_blanks() {
        let entries = parse(b"\xef\xbb\xbf[a] b = \" x\" y\\\n z # no\r\nc").unwrap();
        assert_eq!(entries[0].value.as_deref(), Some(&b" x y z"[..]));
        assert_eq!(entries[1].value, None);
    }
}
