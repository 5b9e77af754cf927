//! Pages as HTML that stands alone: no script, and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use surestep_numeric::short;
use surestep_verify::format::Certificate;

use crate::table::{self, LONGEST_CELL, table};
use crate::text::{printable, shortened};
use crate::{Block, Figure, Page, Picture, Share, Tone, chart, graph, proof};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// The bytes for figures and proofs, and for words. Together with one last result's words, they stay under 2 MB.
const MOST_PICTURE_BYTES: usize = 1_200_000;
const MOST_WORD_BYTES: usize = 400_000;
/// A notebook keeps its outputs in its own file, so a larger certificate is left out there.
const MOST_CERTIFICATE_IN_A_NOTEBOOK: usize = 500_000;
const MOST_COLUMNS_IN_HALF_A_PAGE: usize = 3;
const MOST_BLOCKS: usize = 60;
const LONGEST_PARAGRAPH: usize = 1_000;

/// A whole file, with each of `pages` in turn.
pub fn document<'a>(pages: impl ExactSizeIterator<Item = Page<'a>>) -> String {
    let count = pages.len();
    let mut room = MOST_PICTURE_BYTES;
    let mut words = 0;
    let mut title = None;
    let mut shown = Vec::new();
    for page in pages {
        title = title.or_else(|| Some(shortened(&page.summary.title, LONGEST_CELL)));
        let opening = opening(&page);
        words += opening.0.len();
        shown.push(html! { article { (opening) (pictures(&page, &mut room, usize::MAX)) } });
        if words > MOST_WORD_BYTES {
            break;
        }
    }
    let whole = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title.unwrap_or_default()) " · surestep" }
                style { (PreEscaped(STYLE)) (PreEscaped(table::style())) }
            }
            body.surestep {
                @for page in &shown { (page) }
                @if shown.len() < count { p { "This page is full. Report the other " (count - shown.len()) " results on another." } }
                footer { "surestep " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    whole.into_string()
}

/// One page for a notebook, whose own styles and typesetter it leaves alone.
pub fn fragment(page: &Page<'_>) -> String {
    let article = html! { article { (opening(page)) (pictures(page, &mut { MOST_PICTURE_BYTES }, MOST_CERTIFICATE_IN_A_NOTEBOOK)) } };
    html! { style { (PreEscaped(STYLE)) (PreEscaped(table::style())) } div.surestep.tex2jax_ignore.mathjax_ignore { (article) } }.into_string()
}

/// `markup`, if there is `room` left for it.
pub(crate) fn spend(room: &mut usize, markup: Markup) -> Markup {
    let fits = markup.0.len() <= *room;
    *room = room.saturating_sub(markup.0.len());
    if fits {
        markup
    } else {
        html! { p { "This part is left out, to keep the page small." } }
    }
}

fn meaning(evidence: &str) -> &'static str {
    match evidence {
        "proved" => "Exact arithmetic, with a certificate that the checker accepted.",
        "bounded" => "Floating point, with an error bound that includes rounding.",
        "numerical" => "Floating point, with no guarantee.",
        "statistical" => "From samples.",
        _ => "",
    }
}

/// The verdicts, what to do next, and the findings.
fn opening(page: &Page<'_>) -> Markup {
    let blocks = &page.summary.blocks;
    let verdicts = blocks.iter().filter(|block| matches!(block, Block::Verdict { .. })).count();
    html! {
        h1 { (shortened(&page.summary.title, 2 * LONGEST_CELL)) }
        @for block in blocks {
            @if let Block::Verdict { text, evidence, tone } = block {
                @let (class, sign) = match tone { Tone::Good => ("good", "✓"), Tone::Bad => ("bad", "✗"), Tone::Open => ("open", "?") };
                div.verdict.(class) {
                    strong { span aria-hidden="true" { (sign) " " } (shortened(text, LONGEST_PARAGRAPH)) }
                    span.evidence { b { (evidence) } " " (meaning(evidence)) }
                }
            }
        }
        h2 { "What to do next" }
        @for advice in &page.advice { p.advice { (shortened(advice, LONGEST_PARAGRAPH)) } }
        @if verdicts < 2 { h2 { "Findings" } }
        @for block in blocks.iter().take(MOST_BLOCKS) {
            @match block {
                Block::Verdict { text, .. } => @if verdicts > 1 { h2 { (shortened(text, LONGEST_PARAGRAPH)) } },
                Block::Text(text) => p { (shortened(text, LONGEST_PARAGRAPH)) },
                Block::Table(rows) => (table(rows)),
            }
        }
        @if blocks.len() > MOST_BLOCKS { p { "The terminal shows the rest." } }
    }
}

/// The figures and the proofs, as far as there is `room` for them.
fn pictures(page: &Page<'_>, room: &mut usize, most_certificate: usize) -> Markup {
    html! {
        @if *room == 0 {
            p { "This page is full. Report this result on its own for its pictures and proofs." }
        } @else {
            div.figures { @for it in &page.figures { (spend(room, figure(it))) } }
            @if let Some(certificate) = page.certificate {
                h2 { "Proof" }
                (download(certificate, most_certificate))
                (proof::claims(certificate, room))
            }
        }
    }
}

/// A link that holds the file itself. Between single quotes, JSON needs almost no escapes, and so keeps its size.
fn download(certificate: &Certificate, most: usize) -> Markup {
    let json = certificate.to_json();
    if json.len() > most {
        return html! { p { "The certificate is too large to show here. The result has it as " code { "certificate" } "." } };
    }
    let mut link = String::from("<a class=save download=certificate.json href='data:application/json,");
    for byte in json.bytes() {
        if (byte.is_ascii_graphic() || byte == b' ') && !b"'&#%<>?".contains(&byte) {
            link.push(byte.into());
        } else {
            link += &format!("%{byte:02X}");
        }
    }
    let link = PreEscaped(link + "'>Save the certificate</a>");
    html! {
        p { (link) " and check it with " code { "surestep verify certificate.json" } ". It holds the problem and every witness." }
        p { "Below, a long number is cut off with “…”, and a large matrix is given by its size. The checks use all of each. A matrix that is wider than the page goes on below with its next columns, up to its closing bracket." }
    }
}

fn shares(rows: &[(String, Vec<Share>)]) -> Markup {
    html! {
        table.shares {
            @for (name, parts) in rows {
                tr {
                    th { (shortened(name, 24)) }
                    td { div { @for (style, _, share) in parts { span.(chart::colour(*style)) style=(format!("flex: {share:.6}")) {} } } }
                    td { (parts.iter().map(|(_, part, share)| format!("{}:\u{a0}{}%", shortened(part, 24), short(100.0 * share))).collect::<Vec<_>>().join(", ")) }
                }
            }
        }
    }
}

fn figure(Figure { title, picture, caption }: &Figure) -> Markup {
    let title = shortened(title, LONGEST_CELL);
    let is_wide = match picture {
        Picture::Table(rows) => rows.iter().any(|row| row.len() > MOST_COLUMNS_IN_HALF_A_PAGE),
        other => matches!(other, Picture::Listing(_)),
    };
    html! {
        figure.wide[is_wide] {
            h3 { (title) }
            @match picture {
                Picture::Chart(chart) => (chart::chart(chart, &title)),
                Picture::Bars(bars) => (chart::bars(bars, &title)),
                Picture::Graph(it, styles) => {
                    (graph::draw(it, &title))
                    (chart::legend(styles.iter().map(|(style, label)| (chart::line_sample(*style), label.as_str()))))
                }
                Picture::Table(rows) => (table(rows)),
                Picture::Shares(rows) => (shares(rows)),
                Picture::Listing(text) => pre { @for line in text.lines() { (printable(line)) "\n" } },
                Picture::Nothing => {}
            }
            figcaption { (shortened(caption, LONGEST_PARAGRAPH)) }
        }
    }
}
