//! The template of a derived key.

/// A stretch of a template.
#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Literal(String),
    /// The name or position of a field.
    Field(String),
}

/// Splits a template, and refuses one that two distinct keys could both fill to the same text.
pub(crate) fn parse(template: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(first) = rest.chars().next() {
        let doubled = rest.starts_with("{{") || rest.starts_with("}}");
        if first == '{' && !doubled {
            let (name, after) = rest[1..]
                .split_once('}')
                .ok_or("a `{` is never closed; write `{{` for a brace")?;
            let ends = after.is_empty()
                || [":", "/", "{{", "}}"]
                    .iter()
                    .any(|end| after.starts_with(end));
            if !ends {
                return Err(format!(
                    "put `:` after `{{{name}}}`, or nothing marks where its value ends"
                ));
            }
            pieces.push(Piece::Field(name.to_owned()));
            rest = after;
        } else if first == '}' && !doubled {
            return Err("a `}` closes nothing; write `}}` for a brace".to_owned());
        } else {
            match pieces.last_mut() {
                Some(Piece::Literal(literal)) => literal.push(first),
                _ => pieces.push(Piece::Literal(first.into())),
            }
            rest = &rest[if doubled { 2 } else { first.len_utf8() }..];
        }
    }
    Ok(pieces)
}
