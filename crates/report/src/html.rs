//! Pages as HTML that stands alone: no script, and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use surestep_numeric::short;

use crate::table::{self, LONGEST_CELL, table};
use crate::text::{printable, shortened, shortened_apart};
use crate::{Block, Figure, Page, Picture, Share, Tone, chart, download, graph, grid, proof};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// The bytes for figures and proofs, and for words. Together with one last result's words, they stay under 2 MB.
const MOST_PICTURE_BYTES: usize = 1_200_000;
const MOST_WORD_BYTES: usize = 400_000;
/// A notebook keeps its outputs in its own file, so a larger certificate is left out there.
const MOST_CERTIFICATE_IN_A_NOTEBOOK: usize = 500_000;
const MOST_COLUMNS_IN_HALF_A_PAGE: usize = 3;
const LONGEST_ROW_NAME: usize = 40;
const MOST_BLOCKS: usize = 60;
const LONGEST_PARAGRAPH: usize = 1_000;

/// Where a result is shown.
#[derive(Clone, Copy, PartialEq)]
enum Setting<'a> {
    /// In a file, under this id.
    Document(&'a str),
    /// Among other outputs, of which it knows nothing.
    Notebook,
}

/// A whole file, with each of `pages` in turn. If there are several, their verdicts come first.
pub fn document<'a>(pages: impl ExactSizeIterator<Item = Page<'a>>) -> String {
    let count = pages.len();
    let mut room = MOST_PICTURE_BYTES;
    let mut words = 0;
    let mut title = None;
    let mut shown = Vec::new();
    let mut contents = Vec::new();
    for (number, page) in (1..).zip(pages) {
        title = title.or_else(|| Some(shortened(&page.summary.title, LONGEST_CELL)));
        let id = format!("result-{number}");
        let opening = opening(&page);
        let entry = entry(&page, &id);
        words += opening.0.len() + entry.0.len();
        contents.push(entry);
        shown.push(html! { article id=(id) { (opening) (pictures(&page, Setting::Document(&id), &mut room)) } });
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
                @if count > 1 { nav { h1 { (count) " results" } ul { @for entry in &contents { (entry) } } } }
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
    let article =
        html! { article { (opening(page)) (pictures(page, Setting::Notebook, &mut { MOST_PICTURE_BYTES })) } };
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

fn class_and_sign(tone: Tone) -> (&'static str, &'static str) {
    match tone {
        Tone::Good => ("good", "✓"),
        Tone::Bad => ("bad", "✗"),
        Tone::Open => ("open", "?"),
    }
}

/// A result in the list of all, with a link to its `id`.
fn entry(page: &Page<'_>, id: &str) -> Markup {
    html! {
        li {
            a href=(format!("#{id}")) { (shortened(&page.summary.title, 2 * LONGEST_CELL)) }
            @for block in &page.summary.blocks {
                @if let Block::Verdict { text, evidence, tone } = block {
                    @let (class, sign) = class_and_sign(*tone);
                    div.(class) {
                        strong { span aria-hidden="true" { (sign) " " } (shortened(text, 2 * LONGEST_CELL)) }
                        " " span.evidence { b { (evidence) } }
                    }
                }
            }
        }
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
                @let (class, sign) = class_and_sign(*tone);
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
fn pictures(page: &Page<'_>, setting: Setting<'_>, room: &mut usize) -> Markup {
    html! {
        @if *room == 0 {
            p { "This page is full. Report this result on its own for its pictures and proofs." }
        } @else {
            div.figures { @for it in &page.figures { (spend(room, figure(it))) } }
            @if let Some(certificate) = page.certificate {
                h2 { "Proof" }
                @let json = certificate.to_json();
                @let stem = download::file_stem(&page.summary.title, &json);
                @if setting == Setting::Notebook && json.len() > MOST_CERTIFICATE_IN_A_NOTEBOOK {
                    p { "The certificate is too large to show here. The result has it as " code { "certificate" } "." }
                } @else {
                    (download::link(&json, &stem))
                }
                p { "Below, a long number is cut off with “…”, and a large matrix is given by its size. The checks use all of each. A matrix that is wider than the page goes on below with its next columns, up to its closing bracket." }
                (proof::claims(certificate, if let Setting::Document(id) = setting { id } else { &stem }, room))
            }
        }
    }
}

fn shares(rows: &[(String, Vec<Share>)]) -> Markup {
    let names = shortened_apart(&Vec::from_iter(rows.iter().map(|(name, _)| name.as_str())), LONGEST_ROW_NAME);
    let parts = || rows.iter().flat_map(|(_, parts)| parts);
    let mut part_names =
        shortened_apart(&Vec::from_iter(parts().map(|(_, name, _)| name.as_str())), LONGEST_ROW_NAME).into_iter();
    let mut words =
        |(.., share): &Share| format!("{}:\u{a0}{}%", part_names.next().unwrap_or_default(), short(100.0 * share));
    html! {
        table.shares {
            @for ((_, parts), name) in rows.iter().zip(names) {
                tr {
                    th { (name) }
                    td { div { @for (style, _, share) in parts { span.(chart::colour(*style)) style=(format!("flex: {share:.6}")) {} } } }
                    td { (parts.iter().map(&mut words).collect::<Vec<_>>().join(", ")) }
                }
            }
        }
    }
}

fn figure(Figure { title, picture, caption }: &Figure) -> Markup {
    let title = shortened(title, LONGEST_CELL);
    let is_wide = match picture {
        Picture::Table(rows) => rows.iter().any(|row| row.len() > MOST_COLUMNS_IN_HALF_A_PAGE),
        Picture::Grid(grid) => grid.is_wide(),
        other => matches!(other, Picture::Listing(_)),
    };
    html! {
        figure.wide[is_wide] {
            h3 { (title) }
            @match picture {
                Picture::Chart(chart) => (chart::chart(chart, &title)),
                Picture::Bars(bars) => (chart::bars(bars, &title)),
                Picture::Graph(it, styles) => {
                    (graph::draw(it, &title, &[]))
                    (chart::legend(styles.iter().map(|(style, label)| (chart::line_sample(*style), label.as_str()))))
                }
                Picture::Grid(it) => (grid::draw(it, &title)),
                Picture::Table(rows) => (table(rows)),
                Picture::Shares(rows) => (shares(rows)),
                Picture::Listing(text) => pre { @for line in text.lines() { (printable(line)) "\n" } },
                Picture::Nothing => {}
            }
            figcaption { (shortened(caption, LONGEST_PARAGRAPH)) }
        }
    }
}
