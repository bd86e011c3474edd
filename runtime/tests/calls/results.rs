//! Shapes, strides and the four ways to end a call.

use ltlc_runtime::View;

use crate::call;
use crate::mock::{Log, Mock};

const X: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

fn value_of(x: View<f64>) -> Vec<f64> {
    call(&Mock::default().kernel(), x).value().unwrap().take("value").unwrap().into_vec()
}

#[test]
fn results_have_a_batch_axis_if_the_inputs_do() {
    let kernel = Mock::default().kernel();
    let single = call(&kernel, X[..3].into()).gradient_of("value").unwrap();
    assert_eq!(format!("{:?}", single.outputs), r#"{"value": Array { shape: [], data: [78.0] }}"#);
    assert_eq!(single.gradients.get("x").unwrap().shape(), [3]);

    let batch = call(&kernel, View::new(&X, &[2, 3]).unwrap()).gradient_of("value").unwrap();
    assert_eq!(**batch.outputs.get("value").unwrap(), [78.0, 321.0]);
    let gradients: Vec<_> = batch.gradients.iter().map(|(n, g)| (n, g.shape(), &**g)).collect();
    let expected: [(&str, &[usize], &[f64]); 3] = [
        ("x", &[2, 3], &[12.0, 18.0, 24.0, 30.0, 36.0, 42.0]),
        ("w", &[2], &[273.0, 63.0]),
        ("scale", &[], &[133.0]),
    ];
    assert_eq!(gradients, expected);
}

#[test]
fn strides_may_be_transposed_negative_or_zero() {
    let strided = |offset, strides: [isize; 2]| View::strided(&X, offset, &[2, 3], &strides);
    assert_eq!(value_of(strided(0, [1, 2]).unwrap()), [159.0, 240.0]);
    assert_eq!(value_of(strided(5, [-3, -1]).unwrap()), [321.0, 78.0]);
    assert_eq!(value_of(strided(1, [0, 0]).unwrap()), [72.0, 72.0]);
    for (offset, strides) in [(1, [3, 1]), (4, [-3, -1]), (6, [0, 0]), (0, [isize::MAX; 2])] {
        assert!(strided(offset, strides).is_err(), "{offset} {strides:?}");
    }
    assert!(View::strided(&X, 0, &[2, 3], &[3]).is_err());
    assert!(View::strided(&X, 0, &[usize::MAX; 9], &[isize::MIN; 9]).is_err());
    assert!(View::new(&X, &[usize::MAX, 2]).is_err());
    assert!(View::new(&X[..1], &[1; 10]).is_err());
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_views_keep_their_strides() {
    let array = ndarray::Array::from_shape_vec((3, 2), X.to_vec()).unwrap();
    assert_eq!(value_of(array.t().into()), [159.0, 240.0]);
    let flipped = array.t().slice_move(ndarray::s![..;-1, ..]).into_dyn();
    assert_eq!(value_of(flipped.try_into().unwrap()), [240.0, 159.0]);
}

#[test]
fn backward_repeats_with_other_cotangents_and_ignores_padding() {
    let kernel = Mock::default().kernel();
    let x = [1.0, f64::NAN, 2.0, 3.0];
    let call = call(&kernel, View::new(&x, &[2, 2]).unwrap()).lengths("N", &[1, 2]);
    let pass = call.forward().unwrap();
    assert_eq!(**pass.output("value").unwrap(), [9.0, 69.0]);
    for (weights, x, scale) in
        [([1.0, 0.0], [12.0, 0.0, 0.0, 0.0], 3.0), ([0.0, 2.0], [0.0, 0.0, 36.0, 48.0], 46.0)]
    {
        let gradients = pass.backward(&[("value", (&weights).into())]).unwrap();
        assert_eq!(**gradients.get("x").unwrap(), x);
        assert_eq!(**gradients.get("scale").unwrap(), [scale]);
    }
}

#[test]
fn a_detached_tape_serves_only_a_call_of_its_own_shape() {
    let kernel = Mock::default().kernel();
    let (_, tape) = call(&kernel, X[..3].into()).forward().unwrap().into_parts();
    let one = [("value", View::scalar(&1.0))];
    // SAFETY: the first call has the inputs of the tape, and the others are promised an error.
    unsafe {
        let gradients = call(&kernel, X[..3].into()).backward(&tape, &one).unwrap();
        assert_eq!(**gradients.get("scale").unwrap(), [26.0]);
        assert!(call(&kernel, X[..4].into()).backward(&tape, &one).is_err());
        assert!(call(&kernel, X[..3].into()).temperature(2.0).backward(&tape, &one).is_err());
        assert!(call(&Mock::default().kernel(), X[..3].into()).backward(&tape, &one).is_err());
    }
}

#[test]
fn second_order_gives_all_four_results_for_the_chosen_inputs() {
    let kernel = Mock::default().kernel();
    let call = call(&kernel, X[..2].into()).wrt(&["x", "w"]);
    let (seed, direction) = (View::scalar(&2.0), View::from(&[1.0, -1.0]));
    let result = call.second_order(&[("value", seed)], &[("x", direction)]).unwrap();
    assert_eq!(**result.outputs.get("value").unwrap(), [33.0]);
    assert_eq!(**result.gradients.get("x").unwrap(), [24.0, 36.0]);
    assert_eq!(**result.tangents.get("value").unwrap(), [-6.0]);
    assert_eq!(**result.hvps.get("x").unwrap(), [12.0, -12.0]);
    assert_eq!(**result.hvps.get("w").unwrap(), [-12.0, 0.0]);
    assert!(result.hvps.get("scale").is_err() && result.gradients.get("k").is_err());
}

#[test]
fn an_empty_batch_has_zero_shared_gradients_whatever_ran_before() {
    let kernel = Mock::default().kernel();
    drop(call(&kernel, X[..3].into()).gradient_of("value").unwrap());
    let result = call(&kernel, View::new(&[], &[0, 3]).unwrap()).gradient_of("value").unwrap();
    assert_eq!(result.outputs.get("value").unwrap().shape(), [0]);
    assert_eq!(**result.gradients.get("w").unwrap(), [0.0, 0.0]);
    assert_eq!(**result.gradients.get("scale").unwrap(), [0.0]);
}

#[test]
fn the_temperature_reaches_the_kernel() {
    let log = Log::default();
    let kernel = Mock { log: Some(log.clone()), ..Mock::default() }.kernel();
    call(&kernel, (&X).into()).value().unwrap();
    call(&kernel, (&X).into()).temperature(0.25).value().unwrap();
    let parameters: Vec<_> = log.lock().unwrap().iter().map(|call| call.parameter).collect();
    assert_eq!(parameters, [1.0, 0.25]);
}
