//! The candle layers and the examples' network, against finite differences. This is apart from the
//! suite, so that the suite does not wait for candle to build.

#[path = "../examples/common/mod.rs"]
mod common;
#[path = "../examples/common/metrics.rs"]
mod metrics;
#[path = "../examples/segmentation/network.rs"]
#[expect(dead_code, reason = "only the convolution is tested")]
mod network;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{Linear, ops::log_softmax};
use common::Result;
use fastrand::Rng;
use ltlc::{Program, Real, candle::Layer};

const CPU: &Device = &Device::Cpu;
const RULES: &str = "atoms a, b, c\nscores softmax\nrule G(a -> F b)\nrule a U c\nrule BD(b, c)";

fn random(shape: &[usize], seed: u64) -> Result<Var> {
    let mut rng = Rng::with_seed(seed);
    let values = (0..shape.iter().product::<usize>()).map(|_| 4.0 * rng.f64() - 2.0).collect();
    Ok(Var::from_vec(values, shape, CPU)?)
}

fn layer<T: Real + candle_core::WithDType>(name: &str) -> Result<Layer<T>> {
    let source = if name == "rules" { RULES } else { ltlc::cookbook::find(name)?.source() };
    Ok(Layer::new(&Program::from_source(source)?.jit(name)?))
}

fn numbers(tensor: &Tensor) -> Result<Vec<f64>> {
    Ok(tensor.flatten_all()?.to_dtype(DType::F64)?.to_vec1()?)
}

/// Holds the gradient of a random weighting of `result` against central differences, for every
/// element of every variable.
fn check(variables: &[&Var], result: impl Fn() -> Result<Tensor>) -> Result<()> {
    const STEP: f64 = 1e-5;
    let weights = random(result()?.dims(), 99)?.as_detached_tensor();
    let loss = || -> Result<Tensor> { Ok((result()? * &weights)?.sum_all()?) };
    let gradients = loss()?.backward()?;
    for (number, variable) in variables.iter().enumerate() {
        let (start, gradient) = (numbers(variable)?, numbers(gradients.get(variable).unwrap())?);
        assert!(gradient.iter().any(|slope| slope.abs() > 1e-4), "variable {number} has no effect");
        let at = |element: usize, shift: f64| -> Result<f64> {
            let mut values = start.clone();
            values[element] += shift;
            variable.set(&Tensor::from_vec(values, variable.shape(), CPU)?)?;
            Ok(loss()?.to_scalar()?)
        };
        for (element, slope) in gradient.into_iter().enumerate() {
            let wanted = (at(element, STEP)? - at(element, -STEP)?) / (2.0 * STEP);
            assert!((slope - wanted).abs() < 1e-7, "{number}[{element}]: {slope}, not {wanted}");
        }
        at(0, 0.0)?;
    }
    Ok(())
}

#[test]
fn both_layers_of_rules_on_a_ragged_time_major_batch() -> Result<()> {
    let logits = random(&[5, 6, 3], 1)?;
    let rules = layer::<f64>("rules")?.lengths("L", &[6, 1, 4, 6, 3]).gamma(1.5);
    let rules = || rules.input("logits", &logits.transpose(1, 2).unwrap());
    check(&[&logits], || Ok(rules().output("mean_loss")?))?;
    check(&[&logits], || {
        let [loss, scores, again] = rules().outputs(["loss", "rules", "loss"])?;
        // A rule can score infinity, which has no finite difference.
        Ok(scores.tanh()?.broadcast_mul(&(loss + again)?.unsqueeze(1)?)?)
    })?;
    check(&[&logits], || Ok(rules().path("loss", "logits")?))
}

#[test]
fn both_layers_of_a_crf_with_ragged_lengths_and_shared_inputs() -> Result<()> {
    let (emit, trans) = (random(&[5, 4, 3], 1)?, random(&[3, 3], 2)?);
    let (first, last) = (random(&[3], 3)?, random(&[3], 4)?);
    let crf = layer::<f64>("crf")?.lengths("T", &[4, 1, 3, 2, 4]).temperature(0.7);
    let crf = crf.input("last", &last).input("emit", &emit).input("trans", &trans);
    let crf = crf.input("first", &first);
    let variables = [&emit, &trans, &first, &last];
    check(&variables, || Ok(crf.output("value")?))?;
    check(&variables, || Ok(crf.path("value", "emit")?))?;
    check(&variables, || Ok(crf.path("value", "trans")?))
}

#[test]
fn int_inputs_and_constants_take_no_gradient() -> Result<()> {
    let (scores, target) = (random(&[2, 5, 3], 1)?, Tensor::new(&[[1u32, 2], [2, 2]], CPU)?);
    let ctc = layer::<f64>("ctc")?.input("target", &target).lengths("U", &[2, 1]);
    check(&[&scores], || Ok(ctc.input("logp", &log_softmax(&scores, 2)?).output("value")?))?;
    assert!(!ctc.input("logp", &scores.as_detached_tensor()).output("value")?.track_op());
    Ok(())
}

#[test]
fn backward_uses_the_inputs_as_forward_saw_them() -> Result<()> {
    let cost = random(&[4, 3], 1)?;
    let dtw = layer::<f64>("dtw")?.input("cost", &cost);
    let (value, path) = (dtw.output("value")?, numbers(&dtw.path("value", "cost")?)?);
    cost.set(&cost.zeros_like()?)?;
    assert_eq!(numbers(value.backward()?.get(&cost).unwrap())?, path);
    Ok(())
}

#[test]
fn results_and_gradients_keep_the_type_of_the_input() -> Result<()> {
    let cost = Var::from_tensor(&random(&[4, 3], 1)?.to_dtype(DType::BF16)?)?;
    let path = layer::<f32>("dtw")?.input("cost", &cost).path("value", "cost")?;
    assert_eq!((path.dtype(), numbers(&path)?[0]), (DType::BF16, 1.0));
    assert_eq!(path.backward()?.get(&cost).unwrap().dtype(), DType::BF16);
    Ok(())
}

#[test]
fn an_empty_batch_has_an_empty_gradient() -> Result<()> {
    let cost = random(&[0, 4, 3], 1)?;
    let dtw = layer::<f64>("dtw")?.input("cost", &cost);
    for result in [dtw.output("value")?, dtw.path("value", "cost")?] {
        assert_eq!(result.backward()?.get(&cost).unwrap().dims(), [0, 4, 3]);
    }
    Ok(())
}

#[test]
fn a_wrong_argument_is_the_kernels_error() -> Result<()> {
    let dtw = layer::<f64>("dtw")?.input("cost", random(&[4], 1)?.as_tensor());
    let error = dtw.output("value").unwrap_err().to_string();
    assert!(error.contains("input `cost` has shape [4], but expected [N, M]"), "{error}");
    Ok(())
}

#[test]
fn the_dilated_convolution_is_one_and_has_its_gradient() -> Result<()> {
    let (rows, weight, bias) = (random(&[16, 2], 1)?, random(&[3, 6], 2)?, random(&[3], 3)?);
    let taps = Linear::new(weight.as_tensor().clone(), Some(bias.as_tensor().clone()));
    for dilation in [1, 4, 32] {
        let convolved = || network::convolve(&taps, &rows, &[5, 11], dilation as isize);
        check(&[&rows, &weight, &bias], convolved)?;

        let second = rows.narrow(0, 5, 11)?.pad_with_same(0, dilation, dilation)?.t()?;
        let kernel = weight.reshape((3, 3, 2))?.transpose(1, 2)?.contiguous()?;
        let wanted = second.unsqueeze(0)?.contiguous()?.conv1d(&kernel, 0, 1, dilation, 1)?;
        let wanted = wanted.squeeze(0)?.t()?.broadcast_add(&bias)?;
        let gap = (convolved()?.narrow(0, 5, 11)? - wanted)?.abs()?.max_all()?;
        assert!(gap.to_scalar::<f64>()? < 1e-12);
    }
    Ok(())
}

#[test]
fn the_other_operations_of_the_examples_have_their_gradients() -> Result<()> {
    let (x, targets) = (random(&[4, 3], 1)?, Tensor::new(&[2u32, 0, 1, 2], CPU)?);
    check(&[&x], || Ok(candle_nn::loss::nll(&log_softmax(&x, 1)?, &targets)?))?;
    check(&[&x], || Ok(x.sqr()?.minimum(1.5)?.cumsum(1)?))?;
    check(&[&x], || Ok((x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?)?))
}

#[test]
fn segmentation_measures() {
    let videos: [metrics::Pair; 1] = [(&[0, 0, 0, 0, 1, 1, 1, 1], &[0, 2, 0, 0, 0, 0, 0, 1])];
    assert_eq!((metrics::accuracy(&videos), metrics::edit(&videos)), (50.0, 50.0));
    assert_eq!([0.25, 0.28, 0.5].map(|at| metrics::f1(&videos, at).round()), [67.0, 33.0, 0.0]);
}
