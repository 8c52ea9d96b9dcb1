//! The README's chart, from the last run's results.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

const LEFT: f64 = 200.0;
const ROW: f64 = 26.0;
const TOP: f64 = 52.0;

/// The width of a doubling, and where 1 is.
const OCTAVE: f64 = 84.0;
const LEVEL: f64 = LEFT + 2.0 * OCTAVE;

#[derive(Deserialize)]
struct Outcome {
    row: String,
    ratio: f64,
    peer_name: String,
}

/// Draws `docs/benchmarks.svg` from `target/bench.json`.
pub fn draw() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let outcomes: Vec<Outcome> =
        serde_json::from_slice(&std::fs::read(root.join("target/bench.json"))?)?;
    let (bottom, x) = (TOP + ROW * outcomes.len() as f64, |ratio: f64| {
        LEVEL + OCTAVE * ratio.log2()
    });
    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 {}" font-family="sans-serif" font-size="13">"#,
        bottom + 12.0
    )?;
    writeln!(
        svg,
        r##"<rect width="100%" height="100%" rx="8" fill="#fff"/>"##
    )?;
    writeln!(
        svg,
        r#"<text x="16" y="22" font-weight="bold">How many times better than the peer, on a logarithmic scale</text>"#
    )?;
    for ratio in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0] {
        let (x, stroke) = (x(ratio), if ratio == 1.0 { "#333" } else { "#ddd" });
        writeln!(
            svg,
            r##"<path d="M{x} {TOP}V{bottom}" stroke="{stroke}"/><text x="{x}" y="{}" text-anchor="middle" fill="#666">{ratio}×</text>"##,
            TOP - 6.0
        )?;
    }
    for (
        at,
        Outcome {
            row,
            ratio,
            peer_name,
        },
    ) in outcomes.iter().enumerate()
    {
        let (y, end) = (TOP + ROW * at as f64, x(ratio.clamp(0.25, 32.0)));
        let (start, width, fill) = (
            end.min(LEVEL),
            (end - LEVEL).abs(),
            if *ratio < 1.0 { "#bd2234" } else { "#3558d6" },
        );
        let (line, label) = (y + 18.0, end.max(LEVEL) + 6.0);
        writeln!(
            svg,
            r##"<text x="16" y="{line}">{row}</text><rect x="{start:.1}" y="{}" width="{width:.1}" height="16" fill="{fill}"/><text x="{label:.1}" y="{line}"><tspan font-weight="bold">{ratio:.2}×</tspan><tspan fill="#666"> {peer_name}</tspan></text>"##,
            y + 5.0,
        )?;
    }
    Ok(std::fs::write(
        root.join("docs/benchmarks.svg"),
        svg + "</svg>\n",
    )?)
}
