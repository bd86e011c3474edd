//! Seeded recurrences over a lattice, with bands, borders and every direction of sweep.

use fastrand::Rng;

use crate::support::dp::Tensor;

/// Its inputs are two series, a matrix, two widths and a column.
pub fn program(rng: &mut Rng) -> String {
    let pick = |rng: &mut Rng, choices: &[&str]| rng.choice(choices).unwrap().to_string();
    let is_transposed = rng.u8(..5) == 0;
    let [flips_rows, flips_columns] = [0, 1].map(|_| rng.u8(..4) == 0);
    // Cells are named as if the sweep ran down and to the right.
    let cell = |table: &str, i: &str, j: &str| {
        let i = if flips_rows { format!("N + 1 - ({i})") } else { i.to_owned() };
        let j = if flips_columns { format!("M + 1 - ({j})") } else { j.to_owned() };
        if is_transposed { format!("{table}[{j}, {i}]") } else { format!("{table}[{i}, {j}]") }
    };
    let v = |i: &str, j: &str| cell("v", i, j);
    let shape = if is_transposed { "[M + 2, N + 2]" } else { "[N + 2, M + 2]" };
    let fill = pick(rng, &["inf", "inf", "3", "0"]);
    let mut text = format!(
        "dp f(x: [N], y: [M], c: [N, M], w: int, u: int, at: int[1]) {{\n  table v{shape} = {fill}\n  \
         table g{shape} = inf\n  {} = 0\n",
        v("0", "0")
    );

    text += "  table d[N, M] = 0\n  for i in 0..N, j in 0..M { d[i, j] = sum(x[i] * y[j] for k in 0..min(w, 2)) }\n";
    let mut head = String::new();
    match rng.u8(..5) {
        0 => text += &format!("  for i in 1..=N {{ {} = x[i - 1] }}\n", v("i", "0")),
        1 => {
            text += &format!(
                "  for i in 1..=N {{ {} = {} + x[i - 1] }}\n",
                v("i", "0"),
                v("i - 1", "0")
            )
        }
        2 => head = format!("{} = {} + x[i - 1]", v("i", "0"), v("i - 1", "0")),
        _ => {}
    }
    match rng.u8(..5) {
        0 => text += &format!("  for j in 1..=M {{ {} = 0 }}\n", v("0", "j")),
        1 => {
            text += &format!(
                "  for j in 1..=M {{ {} = {} + y[j - 1] }}\n",
                v("0", "j"),
                v("0", "j - 1")
            )
        }
        2 => text += &format!("  for j in 1..=min(M, w) {{ {} = y[j - 1] }}\n", v("0", "j")),
        _ => {}
    }

    let columns = pick(
        rng,
        &[
            "1..=M",
            "1..=M",
            "max(1, i - w)..=min(M, i + w)",
            "max(1, i - w)..=min(M, i + u)",
            "max(1, i - 2)..=min(M, i + 3)",
            "max(1, i + u - w)..=min(M, i + u + w)",
            "max(1, 2 * i - w)..=min(M, 2 * i + w)",
            "max(1, i - w - max(0, N - M))..=min(M, i + w + max(0, M - N))",
            "max(1, i * M // N - w)..=min(M, i * M // N + w)",
            "max(1, i // 2 - u)..=min(M, i // 2 + 2)",
        ],
    );
    let mut moves = vec![v("i - 1", "j - 1")];
    let others = [
        v("i - 1", "j"),
        v("i", "j - 1"),
        v("i", "j - 1"),
        v("i - 1", "j + 1"),
        v("i - 2", "j - 1") + " if i > 1",
        v("i - 1", "j - 3") + " if j > 2",
        cell("g", "i - 1", "j"),
        v("i - u", "j - 1") + " if u > 0 and u <= i",
        format!("min({} + 0.1 * k for k in 2..=min(i, u))", v("i - k", "j")),
    ];
    moves.extend(others.into_iter().filter(|_| rng.u8(..5) < 2));
    moves.push(v("i - 1", "j") + " + 0.25");
    let cost = pick(
        rng,
        &[
            "c[i - 1, j - 1]",
            "(x[i - 1] - y[j - 1]) ^ 2",
            "x[i - 1] + c[i - 1, j - 1]",
            "d[i - 1, j - 1] + d[max(i - 2, 0), j - 1]",
        ],
    );
    text += &format!(
        "  for i in 1..=N {{\n    {head}\n    for j in {columns} {{\n      {} = {cost} + min({})\n      \
         {} = {} + y[j - 1]\n    }}\n  }}\n",
        v("i", "j"),
        moves.join(", "),
        cell("g", "i", "j"),
        v("i - 1", "j - 1"),
    );
    let results = [
        v("N", "M"),
        format!("min({}, {})", v("N", "M"), v("N // 2", "M // 2")),
        format!("min({} for i in 0..=N for j in 0..=M)", v("i", "j")),
        v("N", "min(M, at[0])"),
        format!("min(1, {} for j in 0..=M + 1 for i in 1..=N + 1)", v("i", "j")),
        format!("min(min({} - 1 for j in 1..=M) for i in 0..=N + 1)", v("i", "j")),
        format!("min({} for i in 1..=N for j in max(1, M - w)..=M)", v("i", "j")),
        format!("min({} for j in 0..=M)", v("N", "j")),
        format!("min({} for i in 0..=N)", v("i", "M")),
        format!("min({} for i in 0..=min(N, M))", v("i", "i")),
        format!("min({} for i in 1..=N for j in 1..=M)", v("i", "j")),
    ];
    text + &format!("  return {}\n}}\n", rng.choice(results).unwrap())
}

/// For one item, or for a batch of them with the same sizes.
pub fn inputs(rng: &mut Rng, items: Option<usize>) -> Vec<Tensor> {
    let most = *rng.choice(&[2, 9, 40, 70]).unwrap();
    let n = rng.usize(..=most);
    let m = if rng.bool() { (n + rng.usize(..5)).saturating_sub(2) } else { rng.usize(..=most) };
    let batched = |shape: &[usize]| [items.as_slice(), shape].concat();
    let mut inputs =
        Vec::from_iter([&[n][..], &[m], &[n, m]].map(|shape| Tensor::random(&batched(shape), rng)));
    for _ in 0..2 {
        let width =
            |_| *rng.choice(&[-3.0, 0.0, 1.0, 2.0, 3.0, 5.0, 11.0, 11.0, 1e3, 1e18]).unwrap();
        let data = (0..items.unwrap_or(1)).map(width).collect();
        inputs.push(Tensor { shape: batched(&[]), data });
    }
    let places = Tensor::random(&batched(&[1]), rng);
    inputs.push(places.map(|x| (x.abs() * 2.0 * m as f64).floor()));
    inputs
}
