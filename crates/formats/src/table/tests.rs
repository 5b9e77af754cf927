//! A table as people save it reads like a clean one, or is refused with its cause.

use std::io::{Cursor, Write};

use surestep_model::{Fault, Place};
use surestep_numeric::{Number, Rational};

use super::{Column, Table, Use};
use crate::Reading;
use crate::roles::Roles;

type Row = (String, Rational, bool);

fn q(text: &str) -> Rational {
    Rational::parse(text).unwrap()
}

fn read(bytes: &[u8]) -> Result<Vec<Row>, Fault> {
    let is_role = |header: &str| ["next_state", "cost", "terminated"].contains(&header);
    let reading = Reading::default();
    let mut table = Table::from_reader(Box::new(Cursor::new(bytes.to_vec())), Place::of("t"), &is_role)?;
    let mut roles = Roles::of_table(&reading, &table, is_role)?;
    let name = roles.require("next_state", Use::Name)?;
    let number = roles.require("cost", Use::Value)?;
    let flag = roles.require("terminated", Use::Value)?;
    roles.settle(&mut table, &[]).unwrap();
    let mut rows = Vec::new();
    while table.advance()? {
        rows.push((table.name(name)?.into_owned(), table.number(number)?, table.flag(flag)?));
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
        "# next_state,cost,terminated\n1.000000000000000000e+00,2.5e-01,0.000000e+00\n2.000000e+00,1.125e+00,1.000000e+00\n",
        "# cost of runs\n# next_state cost terminated\n1.0 0.25 0.0\n2.0 1.125 1.0\n",
        "# next_state, cost, terminated\n1.0 0.25 0.0\n2.0 1.125 1.0\n",
        "next_state,cell,cost,terminated\n1,\"1,0\",0.25,0\n2,\"2,5\",1.125,1\n",
        r#"{"next_state": 1, "loss": NaN, "cost": 0.25, "terminated": false, "note": "a \"NaN"}
           {"next_state": 2, "loss": [-Infinity, {"a": Infinity}], "cost": 1.125, "terminated": true}"#,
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
        (b"next_state,cost,terminated\n\"1,0\",\"1,125\",0\n", 2, "ambiguous"),
        (b"{\"next_state\": 1, \"cost\": NaN, \"terminated\": 0}", 1, "missing"),
        (b"next_state,terminated\n", 1, "no column \"cost\""),
        (b"next_state,cost,terminated\ncaf\xe9,1,0\n", 2, "UTF-8"),
    ] {
        let fault = read(text).unwrap_err();
        assert!(fault.place.line == Some(line) && fault.cause.contains(cause), "{fault}");
    }
}

#[test]
fn a_file_that_is_cut_short_fails_at_its_line_and_after_any_earlier_fault() {
    let cut_short = |bad_row: usize, threads: usize| {
        let row = |at: usize| format!("{at},{},0\n", if at == bad_row { "x" } else { "0.25" });
        let text = "next_state,cost,terminated\n".to_owned() + &String::from_iter((2..50_000).map(row));
        let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzipped.write_all(text.as_bytes()).unwrap();
        let bytes = gzipped.finish().unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| read(&bytes[..bytes.len() * 9 / 10]).unwrap_err())
    };
    let fault = cut_short(0, 1);
    assert!(fault.cause.contains("cannot be read") && fault.place.line > Some(44_000), "{fault}");
    assert_eq!(cut_short(0, 3), fault);
    assert_eq!([1, 3].map(|threads| cut_short(43_000, threads).place.line), [Some(43_000); 2]);
}

#[test]
fn a_format_that_is_not_read_is_named_beside_those_that_are() {
    let tar = [&b"log.csv"[..], &[0; 250], b"ustar\0"].concat();
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped.write_all(&tar).unwrap();
    for (bytes, format) in [
        (&b"\x89HDF\r\n\x1a\n\0\0"[..], "HDF5"),
        (b"ARROW1\0\0\xff\xff", "Arrow"),
        (b"\xfd7zXZ\0\0\x04", "xz"),
        (&tar, "tar"),
        (&gzipped.finish().unwrap(), "tar"),
        (b"\x07\x00\xfe\x00", "binary"),
        (b"mdp\nmodule m\n s : [0..1];\nendmodule\n", "PRISM"),
        (b"discount: 0.9\nvalues: reward\nstates: 2\nactions: 2\n", "Cassandra"),
    ] {
        let message = read(bytes).unwrap_err().to_string();
        assert!(message.contains(format) && message.contains("Parquet") && !message.contains("UTF-8"), "{message}");
    }
}

#[test]
fn typed_cells_keep_their_values() {
    let texts = |column: Column| column.to_text().iter().map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(texts(Column::decimals([1_000, -5, 0, 120].map(Some).into_iter(), 2)), ["10", "-0.05", "0", "1.2"]);
    assert_eq!(texts(Column::whole(vec![Some(u64::MAX.into()), None])), ["18446744073709551615", ""]);
    let halves = [0.1, 4_112.0, -0.3].map(|value| Some(half::f16::from_f64(value).to_bits()));
    assert_eq!(texts(Column::halves(halves.into_iter())), ["0.1", "4112", "-0.3"]);
    let ids: [&[u8]; 4] = [b"run", b"run ", b"\t", b"\xff"];
    assert_eq!(texts(Column::binary(ids.map(Some).into_iter())), ["run", "0x72756e20", "0x09", "0xff"]);
}
