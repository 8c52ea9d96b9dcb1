//! Showing stored text in a terminal.

use std::fmt::Write;

/// `text`, with escapes for the characters that would move a terminal's cursor or turn its line around.
///
/// Links and error messages may hold anything that a user typed. The escapes are JSON's, so compact
/// JSON stays valid.
///
/// ```
/// assert_eq!(redis_orm::workflow::printable("a\n\u{1b}[2J"), r"a\n\u001b[2J");
/// ```
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let redirects = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c == '\n' {
            shown.push_str("\\n");
        } else if redirects || c.is_control() {
            let _ = write!(shown, "\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}
