//! The page of a `dp`: each input beside its gradient.

use ltlc::Signature;
use ltlc_runtime::Port;
use serde::Serialize;

use super::grid::{BUDGET, Grid, Pool};
use super::item::Item;
use super::render::{Kind, Page, Plot};
use crate::data::Array;
use crate::inputs::declaration;
use crate::terminal::rounded;

/// More cells along an axis than this would not show on a screen.
const MAX_ALONG: usize = 1200;

#[derive(Default, Serialize)]
pub struct Body {
    arrays: Vec<Matrix>,
    scalars: Vec<Scalar>,
}

#[derive(Serialize)]
struct Matrix {
    name: String,
    declaration: String,
    note: String,
    extent: [usize; 2],
    /// Width over height.
    aspect: f64,
    values: usize,
    gradient: Option<usize>,
}

#[derive(Serialize)]
struct Scalar {
    declaration: String,
    value: String,
    gradient: String,
}

pub fn body(signature: &Signature, item: &Item, page: &mut Page) -> Body {
    let mut body = Body::default();
    let drawn = item.inputs.iter().filter(|input| input.values.len() > 1).count();
    let cells = (BUDGET / 2 / drawn.max(1)).max(1);
    for ((port, input), gradient) in signature.inputs.iter().zip(&item.inputs).zip(&item.gradients)
    {
        if input.values.len() > 1 {
            body.arrays.push(matrix(port, signature, input, gradient.as_ref(), cells, page));
            continue;
        }
        let shown = |array: &Array<f64>| match array.values[..] {
            [value] if port.int => value.to_string(),
            [value] => rounded(value, 4),
            _ => "empty".to_owned(),
        };
        let value = shown(input);
        let gradient = gradient.as_ref().map(shown).unwrap_or_default();
        body.scalars.push(Scalar { declaration: declaration(port, signature), value, gradient });
    }
    body
}

/// The first axis runs down and the others across, unless that would make a tall picture.
fn matrix(
    port: &Port,
    signature: &Signature,
    input: &Array<f64>,
    gradient: Option<&Array<f64>>,
    cells: usize,
    page: &mut Page,
) -> Matrix {
    let names: Vec<String> = port.shape.iter().map(|axis| signature.axis_text(axis)).collect();
    let first = &names[0];
    let others = &names[1..].join(" × ");
    let rows = input.shape[0];
    let columns = input.values.len() / input.shape[0];
    let is_turned = rows > 2 * columns || others.is_empty();
    let (extent, axes) = match is_turned {
        true => ([columns, rows], [others.as_str(), first]),
        false => ([rows, columns], [first.as_str(), others]),
    };
    let step = steps(extent, cells);
    let grid = |array: &Array<f64>, pool| {
        let entry = |down, across| match is_turned {
            true => array.values[across * columns + down],
            false => array.values[down * columns + across],
        };
        vec![Grid::new(extent, step, pool, entry)]
    };
    let values = page.add(Plot::new(Kind::Values, grid(input, Pool::Mean), axes));
    let gradient = gradient.map(|gradient| {
        let plot = Plot::new(Kind::Gradient, grid(gradient, Pool::Strongest), axes);
        page.add(Plot { over: Some(values), ..plot })
    });

    let way = if is_turned { "across" } else { "down" };
    let mut note = format!("Shape {:?}. The first axis runs {way}.", input.shape);
    if step != [1, 1] {
        let [down, across] = step;
        note += &format!(
            " A cell stands for {down} × {across} entries: their mean, or their strongest gradient."
        );
    }
    let aspect =
        if extent[0] == 1 { 24.0 } else { (extent[1] as f64 / extent[0] as f64).clamp(0.75, 6.0) };
    let name = port.name.clone();
    let declaration = declaration(port, signature);
    Matrix { name, declaration, note, extent, aspect, values, gradient }
}

/// Pools the longer side until at most `cells` are left.
fn steps(extent: [usize; 2], cells: usize) -> [usize; 2] {
    let mut step = extent.map(|extent| extent.div_ceil(MAX_ALONG));
    loop {
        let [rows, columns] = [0, 1].map(|axis| extent[axis].div_ceil(step[axis]));
        if rows * columns <= cells {
            return step;
        }
        step[usize::from(columns > rows)] += 1;
    }
}
