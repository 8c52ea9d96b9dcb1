//! The words of a text, as a word index holds them.

use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::indexed::fold_case;

/// The words of `text` in order, by Unicode's rules, without case or accents.
pub(crate) fn words_of(text: &str) -> Vec<String> {
    if text.is_ascii() {
        return text.unicode_words().map(str::to_ascii_lowercase).collect();
    }
    // The text is split first, or a sign such as `™` would decompose into letters and join its neighbour.
    let mut words = Vec::new();
    for word in text.unicode_words() {
        // Decomposing may give capitals, as of `ℌ`, and folding may give accents, as of `İ`.
        let folded = fold_case(&word.nfkd().filter_map(plain).collect::<String>());
        let folded: String = folded.nfkd().filter_map(plain).nfc().collect();
        words.extend(folded.unicode_words().map(str::to_owned));
    }
    words
}

/// A decomposed character as it is compared, or `None` for an accent or an invisible one. Marks that
/// spell a word, such as the vowels of Hindi and the voicing of kana, are not accents.
fn plain(character: char) -> Option<char> {
    Some(match character {
        '\u{300}'..='\u{36f}'
        | '\u{1ab0}'..='\u{1aff}'
        | '\u{1dc0}'..='\u{1dff}'
        | '\u{fe20}'..='\u{fe2f}' => return None,
        // The optional vowel points of Hebrew and Arabic.
        '\u{591}'..='\u{5bd}'
        | '\u{5bf}'
        | '\u{5c1}'
        | '\u{5c2}'
        | '\u{640}'
        | '\u{64b}'..='\u{65f}' => return None,
        // The soft hyphen, joiners, direction marks, the keycap and variation selectors.
        '\u{ad}'
        | '\u{200c}'..='\u{200f}'
        | '\u{2060}'
        | '\u{20e3}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}' => return None,
        '’' | 'ʼ' => '\'',
        // These have a stroke or lack a dot, which Unicode does not decompose.
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ħ' => 'h',
        'ı' => 'i',
        other => other,
    })
}
