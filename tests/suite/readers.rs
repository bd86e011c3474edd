//! Arrays as people save them give the clean file's numbers, or an error that names the cause.

use serde_json::{Value, json};

use crate::support::{Folder, Run};

/// The gradient of half the sum of squares is the input, so `grad_x` shows what was read.
const ECHO: &str = "
dp matrix(x: [N, M]) { return sum(x[i, j] ^ 2 for i in 0..N for j in 0..M) / 2 }
dp vector(x: [N]) { return sum(x[i] ^ 2 for i in 0..N) / 2 }
dp whole(x: int[N]) { return sum(x[i] for i in 0..N) }
";

fn read(kernel: &str, name: &str, contents: impl AsRef<[u8]>) -> Run {
    read_with("", kernel, name, contents)
}

fn read_with(flags: &str, kernel: &str, name: &str, contents: impl AsRef<[u8]>) -> Run {
    let folder = Folder::new();
    folder.write("echo.ltl", ECHO);
    folder.write(name, contents);
    let run = format!("run echo.ltl {name} --kernel {kernel} --grad --json --engine interp");
    folder.ltlc(&format!("{run} {flags}"))
}

#[track_caller]
fn echoed(kernel: &str, name: &str, contents: impl AsRef<[u8]>) -> Value {
    read(kernel, name, contents).exits(0).json()["grad_x"].take()
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn tables_as_people_save_them() {
    let clean = json!([[1.5, -2.0, 3.0], [4.0, 0.25, 6.0]]);
    for text in [
        "1.5,-2,3\n4,0.25,6\n",
        "\u{feff}1.5,-2,3\r\n4,0.25,6",
        "1.5,-2,3\r4,0.25,6\r",
        "\n 1.5 , -2 , 3  \n\n4,0.25,6,\n,,\n\n",
        "1.5\t-2\t3\n4\t0.25\t6\n",
        "sep=;\n1,5;\u{2212}2;3\n4;0,25;6\n",
        "# a b c\n1.5e+00  -2.0e+00 3\n 4 2.5E-1 +6\n",
        "\"1.5\",\"-2\",\"3\"\n\"4\",\"0.25\",\"6\"\n",
        "Costs; run 7,,\nexported 2024-01-05\n\na,b,c\n1.5,-2,3\n4,0.25,6\n",
        "# cost matrix\n1.5 -2 3\n4 0.25 6\n",
        ",0,1,2\n0,1.5,-2.0,3.0\n1,4.0,0.25,6.0\n",
        "Unnamed: 0,a,b,c\n0,1.5,-2,3\n1,4,0.25,6\n",
        "name,a,b,c\nfirst,1.5,-2,3\nsecond,4,0.25,6\n",
        "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 3\n\"2\" 4 0.25 6\n",
        "\"a\" \"b\" \"c\"\n\"3\" 1.5 -2 3\n\"7\" 4 0.25 6\n",
        "# 2 3\n1.5 -2 3\n# 9 9 9\n4 0.25 6\n# rows: 2; columns: 3\n",
        "1.5,-2,3\n# 9,9,9\n4,0.25,6\n",
        "None,1.5,-2,3\nsome,4,0.25,6\n",
        "# a b c\n1.5 -2 3\n# second half\n4 0.25 6\n# end\n",
        ",a,b,c,\n,1.5,-2,3,\n,4,0.25,6,\n",
        "1,5\t-2\t3\n4\t0,25\t6\n",
        "\"1\",\"2\",\"3\"\n1.5,-2,3\n4,0.25,6\n",
        ",Unnamed: 0,index,a,b,c\n0,0,7,1.5,-2,3\n1,1,9,4,0.25,6\n",
        "date,a,b,c\n2024-01-01,1.5,-2,3\n2024-01-02,4,0.25,6\n",
        "01.02.2024;1,5;-2;3\n02.02.2024;4;0,25;6\n",
        "city,when,a,b,c\n\"Leeds; UK\",1/2/24 10:00,1.5,-2,3\n\"York; UK\",1/2/24 10:05,4,0.25,6\n",
        "file,a,b,c\nframe_01.png,1.5,-2,3\nframe_02.png,4,0.25,6\n",
        "5-Jan,1.5,-2,3\n6-Jan,4,0.25,6\n",
        "token,a,b,c\n3.5,1.5,-2,3\nin,4,0.25,6\n",
        "word,a,b,c\nin,1.5,-2,3\n2020,4,0.25,6\n",
    ] {
        let run = read("matrix", "x.csv", text).exits(0);
        assert_eq!(run.json()["grad_x"], clean, "{text:?}");
        assert_eq!(run.stderr, "");
    }
    let text = "\u{feff}é\tb\tc\r\n1.5\t-2\t3\r\n4\t0.25\t6\r\n";
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16 = Vec::from_iter(text.encode_utf16().flat_map(bytes_of));
        assert_eq!(echoed("matrix", "x.txt", utf16), clean);
    }
}

#[test]
fn matrices_that_people_type_are_data() {
    for text in [
        "1,2,3\n4,5,6\n7,8,9",
        "1,2,3\n3,1,2",
        "1,2,3,4\n5,6,7,8",
        "0,1,2\n1,0,1",
        "0,0,0\n0.5,1.5,2.5",
        "1,2\n3,4",
        "1,3\n2.5,0.5",
        "0\n7\n3",
        "0.0,0.0\n0.1,0.2\n0.2,0.4\n0.3,0.6",
    ] {
        let row = |line: &str| Vec::from_iter(line.split(',').map(|x| x.parse::<f64>().unwrap()));
        assert_eq!(echoed("matrix", "x.csv", text), json!(Vec::from_iter(text.lines().map(row))));
    }
}

#[test]
fn a_first_row_or_column_of_infinities_is_data() {
    for (text, cells) in [("-∞,-∞\n1,2\n", 4), ("∞,1\n+∞,2\n3,4\n", 6), ("∞,1\n∞,2\n", 4)]
    {
        let read = echoed("matrix", "x.csv", text);
        assert_eq!(read.as_array().unwrap().len() * read[0].as_array().unwrap().len(), cells);
    }
}

#[test]
fn one_row_or_column_is_a_vector_and_more_are_a_batch() {
    for text in [
        "1,2,3",
        "1\n2\n3\n",
        "weight\n1\n2\n3\n",
        ",0\n0,1\n1,2\n2,3\n",
        "\"x\"\n\"1\" 1\n\"2\" 2\n\"3\" 3\n",
    ] {
        assert_eq!(echoed("vector", "x.csv", text), json!([1.0, 2.0, 3.0]), "{text:?}");
    }
    assert_eq!(read("vector", "x.csv", "1,1\n2,0\n").json()["value"], json!([1.0, 2.0]));
}

#[test]
fn tables_that_are_refused() {
    let tables: &[&[u8]] = &[
        b"",
        b"a,b\n",
        b"1,2,3\n\n\n4,5\n7,8,9\n",
        b"1,2\n4,5,6\n7,8,9\n",
        b"1,2,x\n4,5,6\n",
        b"x,2,3\n4,5,6\n",
        b"1,,3\n4,5,6\n",
        b"1,2\n3,4\nTotal,6\n",
        b"1,234\t2\n3\t4\n",
        b"a,b,c\n1,2,\n3,4,\n",
        b"a,b\nkg,m\n1,2\n",
        b"5%,2\n7%,4\n",
        b"\xff\xfe1\0\n\0\x00\xd8",
        b"x\n1.5\n\"\"\n2.5\n",
        b"tensor(0.5),tensor(2.)\n1.5,2\n",
        b"a,b\nabout 1,2.5\n4,0.5\n7,1.5\n",
        b"name,a\nx,1.5\ny,2\nTotal,3.5\n",
        b"PK\x03\x04",
        b"0.5;1.5\n2.5,3.5\n4.5,5.5\n",
        b"0.5\t1.5\n2.5 3.5\n4.5 5.5\n",
        b"x\nNA\n1.5\n",
        b"NA,NA\n1.5,2\n",
        b"NA,1.5,2.5\n",
        b"True,1.5\nFalse,2.5\n",
        b"name,0,1\na,0.5,1.5\nb,2.5,3.5\n",
        b"1,200;3.5\n2.5;1.5\n",
        b"#DIV/0!,#NUM!\n1.5,2\n",
    ];
    let shown =
        |text: &[u8]| format!("{}\n{}", text.escape_ascii(), read("matrix", "x.csv", text).error());
    insta::assert_snapshot!(Vec::from_iter(tables.iter().copied().map(shown)).join("\n"));
}

/// Each is refused, and the first flag in the message gives the clean table.
#[test]
fn what_could_be_labels_or_data_needs_a_flag() {
    let floats = ["0.5,0.25,1.5", "2.5,0.75,1.25", "0.125,3.5,2.25", "1.75,0.5,0.25"];
    let integers = ["7,4,9", "3,8,1", "5,5,2", "9,1,6"];
    for (rows, header, layout) in [
        (floats, "1,2,3", "{row}"),
        (floats, "101,57,203", "{row}"),
        (floats, "city,2019,2020,2021", "c{i},{row}"),
        (floats, "nm,400.5,401.0,401.5", "s{i},{row}"),
        (integers, "0,1,2", "{row}"),
        (integers, "2019,2020,2021", "{row}"),
        (floats, "a,b,2020", "{row}"),
        (floats, "", "{i},{row}"),
        (floats, "", "1{i}0,{row}"),
        (floats, "", "{i}.000e+00,{row}"),
        (floats, "", "0.{i},{row}"),
        (integers, "", "{i},{row}"),
        (integers, "id,a,b,c", "{i}7,{row}"),
        (floats, "time (s),a,b,c", "0.{i},{row}"),
        (floats, "patient,a,b,c", "1{i}{i},{row}"),
        (floats, "subject,a,b,c", "-{i}7,{row}"),
        (floats, "Zeit,a,b,c", "12.{i},{row}"),
        (integers, "1,2,3", "{row}"),
        (floats, "video,frame,a,b,c,Timestamp", "v,{i},{row},17.{i}"),
        (floats, "", "{row},"),
        (floats, "", ",{row}"),
        (floats, "", "?,{row}"),
        (floats, "note,a,b,c", "n/a,{row}"),
    ] {
        let line =
            |(i, row): (usize, _)| layout.replace("{i}", &i.to_string()).replace("{row}", row);
        let text = format!(
            "{header}\n{}",
            Vec::from_iter(rows.into_iter().enumerate().map(line)).join("\n")
        );
        let error = read("matrix", "x.csv", &text).error();
        let flag = error.split('`').find(|part| part.starts_with("--")).expect(&error);
        let settled = read_with(flag, "matrix", "x.csv", &text).exits(0).json();
        assert_eq!(
            settled["grad_x"],
            echoed("matrix", "x.csv", rows.join("\n")),
            "{text}\n{error}"
        );
    }
}

#[test]
fn a_row_of_missing_values_is_not_dropped() {
    for text in ["a,b\n1.5,2\n,\n3,4\n", "a\tb\n1.5\t2\n\t\n3\t4\n"] {
        assert!(read("matrix", "x.csv", text).error().contains("line 3 could be a gap or a row"));
    }
}

#[test]
fn flags_say_that_it_is_all_data() {
    for (text, flag, numbers) in [
        ("0,1\n7,8\n", "--header no", json!([[0.0, 1.0], [7.0, 8.0]])),
        ("0\n1.5\n", "--header ./x.csv=no", json!([[0.0], [1.5]])),
        ("1,5\n3,25\n", "--columns 1-", json!([[1.0, 5.0], [3.0, 25.0]])),
        ("time,x\n1,0.5\n", "--columns 2,1", json!([[0.5, 1.0]])),
    ] {
        read("matrix", "x.csv", text).error();
        assert_eq!(read_with(flag, "matrix", "x.csv", text).exits(0).json()["grad_x"], numbers);
    }
    for (flag, cause) in [
        ("--columns 3", "lists column 3, but it has 2"),
        ("--columns 0-1", "expected columns from 1"),
        ("--header y.csv=no", "there is no file y.csv"),
    ] {
        assert!(read_with(flag, "matrix", "x.csv", "1,2").error().contains(cause), "{flag}");
    }
}

#[test]
fn text_keeps_its_digits() {
    assert_eq!(echoed("vector", "x.csv", "5400000.13,1e50"), json!([5400000.13, 1e50]));
    let error = read_with("--dtype f32", "vector", "x.csv", "5400000.13,1e50").error();
    assert!(error.contains("column 2: 1e50 is too large for f32"), "{error}");
}

#[test]
fn a_table_over_a_limit_is_refused() {
    assert!(read("vector", "x.csv", "1\n".repeat(5_000_001)).error().contains("5,000,000 lines"));
}

#[test]
#[ignore = "needs a release build"]
fn the_largest_tables_and_files() {
    let folder = Folder::new();
    folder.write("last.ltl", "dp last(x: [N, M]) { return x[N - 1, M - 1] }");
    let rows = "0,1,2,3,4,5,6,7,8,9\n".repeat(5_000_000);
    folder.write("x.csv", &rows);
    assert_eq!(folder.ltlc("run last.ltl x.csv --json").json()["value"], 9.0);
    folder.write("x.csv", "0,".to_owned() + &rows);
    assert!(folder.ltlc("run last.ltl x.csv").error().contains("50,000,000 cells"));

    folder.write("g.ltl", "graph g from \"/dev/zero\"");
    for endless in ["run last.ltl /dev/zero", "check g.ltl"] {
        assert!(folder.ltlc(endless).error().contains("limit of 1024 MiB"));
    }
}

#[test]
fn an_empty_array_with_a_huge_axis_is_not_printed() {
    let file = npy("'<f4'", "False", "(2147483647, 0)", &[]);
    let folder = Folder::new();
    folder.write("f.ltl", "dp f(x: [N, M]) { return M }");
    folder.write("x.npy", file);
    assert!(folder.ltlc("run f.ltl x.npy --grad --json").error().contains("empty lists"));
}

#[test]
fn npy_of_every_number_type_and_byte_order() {
    macro_rules! cases {
        ($($code:literal $type:ty),*) => {[$(
            (concat!("'<", $code, "'"), [0 as $type, 1 as $type, 100 as $type].map(<$type>::to_le_bytes).concat()),
            (concat!("'>", $code, "'"), [0 as $type, 1 as $type, 100 as $type].map(<$type>::to_be_bytes).concat()),
        )*]};
    }
    let cases = cases!("i1" i8, "i2" i16, "i4" i32, "i8" i64, "u1" u8, "u2" u16, "u4" u32, "u8" u64, "f4" f32, "f8" f64);
    let halves =
        [("'<f2'", vec![0, 0, 0, 0x3c, 0x40, 0x56]), ("'>f2'", vec![0, 0, 0x3c, 0, 0x56, 0x40])];
    for (descr, data) in cases.into_iter().chain(halves) {
        let file = npy(descr, "False", "(3,)", &data);
        assert_eq!(echoed("vector", "x.npy", &file), json!([0.0, 1.0, 100.0]), "{descr}");
        assert_eq!(read("whole", "x.npy", &file).json()["value"], 101.0, "{descr}");
    }
    assert_eq!(
        echoed("vector", "x.npy", npy("'|b1'", "False", "(2,)", &[1, 0])),
        json!([1.0, 0.0])
    );
}

/// `numpy.lib.format`: the keys come in any order, and the header is any Python literal.
#[test]
fn npy_of_every_version_and_spelling() {
    let usual = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
    for (major, header) in [
        (2, usual.to_owned()),
        (3, usual.to_owned()),
        (1, format!("{usual:<8181}")),
        (1, usual.replace("(2,)", "(2L,)")),
        (1, usual.replace('<', "=")),
        (1, r#"{"shape":(2,),"fortran_order":False,"descr":"<f4"}"#.to_owned()),
    ] {
        let length = (header.len() as u32 + 1).to_le_bytes();
        let length = &length[..if major == 1 { 2 } else { 4 }];
        let data = [1.5f32, -2.0].map(f32::to_le_bytes).concat();
        let file =
            [b"\x93NUMPY", &[major, 0][..], length, header.as_bytes(), b"\n", &data].concat();
        assert_eq!(echoed("vector", "x.npy", file), json!([1.5, -2.0]), "{header}");
    }
}

#[test]
fn npy_in_fortran_order() {
    let file = npy("'|u1'", "True", "(2, 2, 3)", &[1, 7, 4, 10, 2, 8, 5, 11, 3, 9, 6, 12]);
    let expected =
        json!([[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [[7.0, 8.0, 9.0], [10.0, 11.0, 12.0]]]);
    assert_eq!(echoed("matrix", "x.npy", file), expected);
}

#[test]
fn npy_that_is_refused() {
    let bytes = |shape| npy("'|u1'", "False", shape, &[1, 2, 3]);
    let files = [
        ("text", b"1,2,3".to_vec()),
        ("half a header", bytes("(3,)")[..30].to_vec()),
        ("a later version", b"\x93NUMPY\x04\x00\0\0\0\0".to_vec()),
        ("a header of 4 GiB", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec()),
        ("too few values", bytes("(4,)")),
        ("too many values", bytes("(2,)")),
        ("a petabyte", bytes("(1000000000000000,)")),
        ("a shape that overflows", bytes("(4294967296, 4294967296)")),
        ("a negative shape", bytes("(-3,)")),
        ("deep nesting", bytes(&"(".repeat(500))),
        ("records", npy("[('a', '|u1')]", "False", "(1,)", &[1])),
        ("objects", npy("'|O'", "False", "(1,)", &[1])),
        ("complex numbers", npy("'<c8'", "False", "(1,)", &[0; 8])),
        ("a fraction", npy("'<f4'", "False", "(1,)", &0.5f32.to_le_bytes())),
        ("a huge integer", npy("'<u8'", "False", "(1,)", &[255; 8])),
    ];
    let shown = |(what, file)| format!("{what}\n{}", read("whole", "x.npy", file).error());
    insta::assert_snapshot!(files.map(shown).join("\n"));
}

fn logits(table: &str, flags: &str) -> Run {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b\ngamma inf\nrule X a\nrule X X b");
    folder.write("x.csv", table);
    folder.ltlc(&format!("run r.ltl x.csv --grad --of rules --json {flags}"))
}

#[test]
fn logits_keep_the_layout_of_their_table() {
    let by_atom = json!([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    let by_frame = json!([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    let swapped = json!([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]);
    for (table, flags, gradient) in [
        ("1,2,3\n4,5,6", "", &by_atom),
        ("1,4\n2,5\n3,6", "--time-major", &by_frame),
        ("a,b\n1,4\n2,5\n3,6", "", &by_frame),
        ("B,A\n4,1\n5,2\n6,3", "--time-major", &swapped),
        ("frame;b;a\n0;4;1\n1;5;2\n2;6;3", "", &swapped),
        ("b,4,5,6\na,1,2,3", "", &json!([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0]])),
    ] {
        let run = logits(table, flags).exits(0);
        assert_eq!(run.stderr, "");
        assert_eq!(run.json()["rules"], json!([2.0, 6.0]), "{table:?}");
        assert_eq!(&run.json()["grad_logits"], gradient, "{table:?}");
    }
}

#[test]
fn columns_that_name_no_atom_may_hold_anything() {
    for table in [
        "b,a,note\n4,1,\n5,2,\n6,3,",
        "b,a,note\n4,1,\n5,2,odd\n6,3,odd",
        "time,b,label,a\n00:00,4,pour,1\n00:01,5,,2\n00:02,6,stir,3",
    ] {
        assert_eq!(logits(table, "").exits(0).json()["rules"], json!([2.0, 6.0]), "{table:?}");
    }
}

#[test]
fn under_softmax_no_class_is_dropped() {
    let softmax = |table, flags| logits(table, &format!("--scores softmax {flags}"));
    let clean = softmax("a,b\n1,4\n2,5\n3,6", "").exits(0).json();
    let with_background = "a,background,b\n1,9,4\n2,0,5\n3,0,6";
    let with_constant = "a,b,no_action\n1,4,0\n2,5,0\n3,6,0";
    for table in [
        with_background,
        with_constant,
        "a,b,t\n1,4,9\n2,5,0\n3,6,0",
        "a,1,2,3\nb,4,5,6\nrest,9,0,0",
    ] {
        assert!(softmax(table, "").error().contains("every class competes"), "{table:?}");
    }
    assert_eq!(softmax(with_background, "--columns 1,3").exits(0).json(), clean);
    assert_eq!(softmax("frame,a,b,note\n0,1,4,x\n1,2,5,\n2,3,6,y", "").exits(0).json(), clean);
}

#[test]
fn class_numbers_do_not_pass_for_logits() {
    let folder = Folder::new();
    folder.write("r.ltl", "atoms a, b, c\nrule F a");
    folder.write_npy("classes.npy", &[3, 2], &[0i64, 1, 2, 2, 1, -100]);
    folder.write_npy("signs.npy", &[3, 2], &[1i8, 1, -1, -1, 1, -1]);
    assert!(folder.ltlc("run r.ltl classes.npy").error().contains("could be class numbers"));
    folder.ltlc("run r.ltl signs.npy").ok();
}

#[test]
fn the_cells_that_rows_lack_cost_nothing() {
    let unused = String::from_iter((0..100_000).map(|column| format!(",c{column}")));
    let table = format!("a,b{unused}\n1,4\n2,5\n{}", "3,6\n".repeat(100_000));
    assert_eq!(logits(&table, "").exits(0).json()["rules"], json!([2.0, 6.0]));
}

#[test]
fn logits_that_are_refused() {
    let cases = [
        ("1,4\n2,5\n3,6", ""),
        ("1,2,3\n4,5,6", "--time-major"),
        ("1,2,3", ""),
        ("a,c\n1,4", ""),
        ("a,b,a\n1,4,2", ""),
        ("p,q\n1,4", "--time-major"),
        ("p,1,4\nq,2,5", ""),
    ];
    let shown = |(table, flags)| format!("{table:?} {flags}\n{}", logits(table, flags).error());
    insta::assert_snapshot!(cases.map(shown).join("\n"));
    logits("p,q\n1,4", "--time-major --columns 1-").ok();
    logits("V1,V2\n1,4", "--time-major").ok();
}
