//! A table as people save it reads like a clean one, or is refused with its cause.

use std::io::Cursor;

use surestep::formats::Table;
use surestep::model::{Fault, Place};
use surestep::numeric::Rational;

use crate::support::{Folder, q};

type Row = (String, Rational, bool);

fn read(bytes: &[u8]) -> Result<Vec<Row>, Fault> {
    let headers = ["next_state", "cost", "terminated"];
    let mut table =
        Table::from_reader(Box::new(Cursor::new(bytes.to_vec())), Place::of("t"), &|header| headers.contains(&header))?;
    let (name, number, flag, mut rows) =
        (table.require(headers[0])?, table.require(headers[1])?, table.require(headers[2])?, Vec::new());
    while table.advance()? {
        rows.push((table.name(name)?.to_owned(), table.number(number)?, table.flag(flag)?));
    }
    Ok(rows)
}

#[test]
fn saved_forms_read_like_the_clean_one() {
    let clean = "next_state,cost,terminated\n1,0.25,false\n2,1.125,true\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        clean,
        "\u{feff}Next State;Cost;Terminated\r\n1;0,25;FALSE\r\n2;1,125;TRUE\r\n;;\r\n",
        "next_state\tcost\tterminated\n1\t0,25\t0\n2\t1,125\t1",
        "next_state,cost,terminated\r1,0.25,F\r2,1.125,T\r",
        ",next_state,cost,terminated\n0,1.0,2.5e-1,0.0\n1,2.0,9/8,1.0\n",
        "Cost of runs, by state\n\nsep=,\n next_state , \"cost\",terminated,\n\n 1 , \"0.25\", no,\n   \n2,1.125,yes,\n",
        "\"next_state\" \"cost\" \"terminated\"\n\"1\" 1 0.25 FALSE\n\"2\" 2 1.125 TRUE\n",
        "terminated,note,cost,next_state\nfalse,\"two\nlines\",\"0,25\",1\ntrue,,\"1,125\",2\n",
    ];
    for form in forms.map(str::as_bytes).into_iter().chain([utf16.as_slice()]) {
        assert_eq!(
            read(form),
            Ok(vec![("1".into(), q("1/4"), false), ("2".into(), q("9/8"), true)]),
            "{}",
            String::from_utf8_lossy(form)
        );
    }
}

#[test]
fn doubtful_tables_are_refused_at_their_line() {
    for (text, line, cause) in [
        (&b"next_state\tcost\tterminated\n1\t1,125\t0\n"[..], 2, "ambiguous"),
        (b"next_state;cost;terminated\n1;0,5;0\n1;1.125;0\n", 3, "ambiguous"),
        (b"next_state,cost,terminated\n1,0,25,false\n", 2, "4 cells"),
        (b"title\r\n\r\nnext_state,cost,terminated\r\n\r\n1,1,0\r\n1,NaN,0\r\n", 6, "not a finite number"),
        (b"next_state,cost,terminated\n1,,0", 2, "missing"),
        (b"next_state,cost,terminated\n1,1,maybe\n", 2, "neither true nor false"),
        (b"next_state,cost,terminated,note\n1,1,0,\"open\n2,1,0,x\n", 2, "never closes"),
        (b"next_state,cost,Cost,terminated\n", 1, "two columns"),
        (b"next_state,terminated\n", 1, "no column \"cost\""),
        (b"next_state,cost,terminated\ncaf\xe9,1,0\n", 2, "UTF-8"),
    ] {
        let fault = read(text).unwrap_err();
        assert!(fault.place.line == Some(line) && fault.cause.contains(cause), "{fault}");
    }
}

#[test]
fn a_misspelt_column_does_not_fall_back_to_its_default() {
    let folder = Folder::new().with("t.csv", "state,action,next_state,rewrad\n0,0,0,1\n");
    folder.run("analyze t.csv --discount 0.9").assert_refused(&["t.csv:1", "rewrad", "did you mean \"reward\""]);
    let folder = folder.with("t.csv", "state,action,next_state,done,remark\n0,0,0,1,checked\n");
    let done = folder.run("analyze t.csv --discount 0.9");
    done.assert_refused(&["unknown column \"done\""]);
    assert!(!done.err.contains("remark"));
}
