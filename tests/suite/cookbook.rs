//! Every program of the cookbook runs, and its gradient means what its comment says.

use fastrand::Rng;
use ltlc::{ErrorKind, KernelKind, Program, Signature, Smoothing, View, cookbook};

use crate::support::dp::{SMOOTHINGS, Tensor, assert_chooses_among, call, engines, example};
use crate::support::{checkout, error_of};

#[test]
fn the_folder_the_library_and_the_manual_list_the_same_programs() {
    let files = std::fs::read_dir(checkout("examples/cookbook")).unwrap();
    let mut files: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    files.sort();
    let built_in: Vec<_> =
        cookbook::all().iter().map(|example| format!("{}.ltl", example.name())).collect();
    assert_eq!(files, built_in);

    let manual = std::fs::read_to_string(checkout("docs/cookbook.md")).unwrap();
    for example in cookbook::all() {
        let name = example.name();
        assert!(manual.contains(&format!("[`{name}`](../examples/cookbook/{name}.ltl)")), "{name}");
        assert!(example.summary().ends_with('.'), "{name}");
        assert!(example.source().lines().nth(1).unwrap().starts_with("# Gradient: "), "{name}");
        let program = Program::from_source(example.source()).unwrap();
        assert!(program.warnings().is_empty(), "{name}");
        assert!([name, "rules"].contains(&program.signatures()[0].name.as_str()));
    }
    assert!(cookbook::find("dwt").unwrap_err().to_string().contains("dag, dtw, eisner"));
}

/// Five items in which every size is 4.
fn sample_inputs(signature: &Signature, rng: &mut Rng) -> Vec<Tensor> {
    let input = |port: &ltlc::Port| {
        let axes =
            port.shape.iter().map(|axis| (axis.size.map_or(0, |_| 4) + axis.offset) as usize);
        let shape: Vec<_> = (!port.shared).then_some(5).into_iter().chain(axes).collect();
        let ints: &[f64] = match port.name.as_str() {
            _ if !port.int => return Tensor::random(&shape, rng),
            "blank" => &[0.0],
            "parent" => &[0.0, 1.0, 0.0, 2.0],
            "ends" => &[0.0, 1.0, 3.0, 4.0],
            _ => &[3.0, 1.0, 2.0],
        };
        Tensor { data: ints.iter().copied().cycle().take(shape.iter().product()).collect(), shape }
    };
    signature.inputs.iter().map(input).collect()
}

#[test]
fn every_recurrence_compiles_to_what_the_interpreter_computes() {
    let mut rng = Rng::with_seed(1);
    for (at, each) in cookbook::all().iter().enumerate() {
        let name = each.name();
        if Program::from_source(each.source()).unwrap().signatures()[0].kind == KernelKind::Rules {
            continue;
        }
        for smoothing in [Smoothing::Soft, SMOOTHINGS[1 + at % 2]] {
            let program = example(name, smoothing);
            let inputs = sample_inputs(&program.signatures()[0], &mut rng);
            let exact = call(&program.interpret::<f64>(name).unwrap(), &inputs, 0.5).unwrap();
            assert!(exact.value.iter().all(|value| value.is_finite()), "{name}: {exact:?}");
            assert!(exact.gradient.iter().any(|slope| *slope != 0.0), "{name}");
            let got = call(&program.jit::<f32>(name).unwrap(), &inputs, 0.5).unwrap();
            got.assert_near::<f32>(&exact, smoothing, name);
        }
    }
}

#[test]
fn a_step_down_the_gradient_lowers_the_loss_of_the_example_rules() {
    for name in ["coffee", "nested"] {
        let program = Program::from_source(cookbook::find(name).unwrap().source()).unwrap();
        let kernel = program.jit::<f64>("rules").unwrap();
        let logits = Tensor::random(&[kernel.signature().atoms.len(), 30], &mut Rng::with_seed(2));
        let run = |data: &[f64]| {
            let result = kernel
                .call()
                .input("logits", View::new(data, &logits.shape).unwrap())
                .gradient_of("loss")
                .unwrap();
            (
                result.outputs.get("loss").unwrap()[0],
                result.gradients.get("logits").unwrap().to_vec(),
            )
        };
        let (before, gradient) = run(&logits.data);
        let moved: Vec<_> =
            logits.data.iter().zip(gradient).map(|(x, slope)| x - 0.01 * slope).collect();
        assert!(run(&moved).0 < before, "{name}");
    }
}

/// Every list of `length` digits below `base`.
fn tuples(base: usize, length: usize) -> impl Iterator<Item = Vec<usize>> {
    let digits =
        move |n: usize| (0..length as u32).map(|place| n / base.pow(place) % base).collect();
    (0..base.pow(length as u32)).map(digits)
}

fn assert_example_chooses_among(name: &str, inputs: &[Tensor], structures: &[Vec<usize>]) {
    for smoothing in [Smoothing::Soft, Smoothing::Hard] {
        assert_chooses_among(&example(name, smoothing), inputs, structures);
    }
}

#[test]
fn knapsack_chooses_among_the_subsets_that_fit() {
    let (weights, capacity) = ([3, 1, 4, 0, 5, 9, 2, 12], 10);
    let subsets = tuples(2, weights.len())
        .map(|takes| (0..weights.len()).filter(|&item| takes[item] == 1).collect());
    let fits =
        |subset: &Vec<usize>| subset.iter().map(|&item| weights[item]).sum::<i32>() <= capacity;
    let worth = Tensor::random(&[weights.len()], &mut Rng::with_seed(3)).map(|x| x + 0.8);
    let inputs = [worth, Tensor::vector(weights.map(f64::from)), Tensor::scalar(capacity.into())];
    assert_example_chooses_among("knapsack", &inputs, &subsets.filter(fits).collect::<Vec<_>>());
}

#[test]
fn eisner_chooses_among_the_projective_trees() {
    const N: usize = 6;
    // Word d has the head `heads[d - 1]`.
    let is_projective_tree = |heads: &Vec<usize>| {
        let ancestors = |word| {
            std::iter::successors(Some(word), |&word: &usize| Some(heads[word.checked_sub(1)?]))
                .take(N)
        };
        (1..N).all(|word| {
            let head = heads[word - 1];
            let mut between = word.min(head) + 1..word.max(head);
            ancestors(word).any(|above| above == 0)
                && between.all(|inner| ancestors(inner).any(|above| above == head))
        })
    };
    let arcs = |heads: Vec<usize>| (1..N).map(|word| heads[word - 1] * N + word).collect();
    let mut trees: Vec<Vec<_>> = tuples(N, N - 1).filter(is_projective_tree).map(arcs).collect();
    let inputs = [Tensor::random(&[N, N], &mut Rng::with_seed(4))];
    // C(3n, n) / (2n + 1) for n = 5 words.
    assert_eq!(trees.len(), 273);
    assert_example_chooses_among("eisner", &inputs, &trees);

    trees.retain(|arcs| arcs.iter().filter(|&&arc| arc < N).count() == 1);
    // C(3n − 2, n − 1) / n
    assert_eq!(trees.len(), 143);
    assert_example_chooses_among("eisner_one_root", &inputs, &trees);
}

#[test]
fn semi_markov_chooses_among_the_labelled_segmentations() {
    const T: usize = 6;
    const D: usize = 3;
    const S: usize = 2;
    fn extend(start: usize, last: Option<usize>, so_far: &[usize], all: &mut Vec<Vec<usize>>) {
        if start == T {
            return all.push(so_far.to_vec());
        }
        for (d, label) in (0..D.min(T - start)).flat_map(|d| (0..S).map(move |label| (d, label))) {
            let mut parts = [so_far, &[(start * D + d) * S + label]].concat();
            parts.extend(last.map(|last| T * D * S + last * S + label));
            extend(start + d + 1, Some(label), &parts, all);
        }
    }
    let (mut all, mut rng) = (Vec::new(), Rng::with_seed(5));
    extend(0, None, &[], &mut all);
    let inputs = [Tensor::random(&[T, D, S], &mut rng), Tensor::random(&[S, S], &mut rng)];
    assert_example_chooses_among("semi_markov", &inputs, &all);
}

#[test]
fn crf_chooses_among_the_state_sequences() {
    let (frames, states, mut rng) = (4, 3, Rng::with_seed(6));
    let (trans, first) = (frames * states, (frames + states) * states);
    let parts = |path: Vec<usize>| {
        let emitted = (0..frames).map(|t| t * states + path[t]);
        let moves = path.windows(2).map(|pair| trans + pair[0] * states + pair[1]);
        emitted.chain(moves).chain([first + path[0], first + states + path[frames - 1]]).collect()
    };
    let shapes: [&[usize]; 4] = [&[frames, states], &[states, states], &[states], &[states]];
    let inputs = shapes.map(|shape| Tensor::random(shape, &mut rng));
    assert_example_chooses_among(
        "crf",
        &inputs,
        &tuples(states, frames).map(parts).collect::<Vec<_>>(),
    );
}

#[test]
fn each_frame_of_ctc_emits_one_class() {
    let inputs = [Tensor::random(&[7, 4], &mut Rng::with_seed(7)), Tensor::vector([1.0, 1.0, 3.0])];
    for kernel in engines(&example("ctc", Smoothing::Soft)) {
        let gradient = call(&kernel, &inputs, 1.0).unwrap().gradient;
        let totals: Vec<f64> = gradient.chunks(4).map(|frame| frame.iter().sum()).collect();
        assert!(error_of(&totals, &[-1.0; 7], 1.0) < 1e-9);
        assert!(gradient.chunks(4).all(|frame| frame[2] == 0.0));
    }
}

#[test]
fn ctc_any_blank_is_ctc_with_its_classes_in_another_order() {
    let logp = Tensor::random(&[7, 4], &mut Rng::with_seed(11));
    let inputs = [logp.clone(), Tensor::vector([1.0, 1.0, 3.0])];
    let expected = call(&engines(&example("ctc", Smoothing::Soft))[0], &inputs, 1.0).unwrap();
    let mut rotated = logp;
    rotated.data.chunks_mut(4).for_each(|frame| frame.rotate_left(1));
    let mut inputs = [rotated, Tensor::vector([0.0, 0.0, 2.0]), Tensor::scalar(3.0)];
    for kernel in engines(&example("ctc_any_blank", Smoothing::Soft)) {
        inputs[2] = Tensor::scalar(3.0);
        assert!(error_of(&call(&kernel, &inputs, 1.0).unwrap().value, &expected.value, 1.0) < 1e-9);
        inputs[2] = Tensor::scalar(2.0);
        assert!(call(&kernel, &inputs, 1.0).unwrap_err().to_string().contains("the blank"));
    }
}

#[test]
fn mas_chooses_among_the_durations() {
    let frames = 6;
    let tokens = 3;
    let is_monotonic = |path: &Vec<usize>| {
        let ends = path[0] == 0 && path[frames - 1] == tokens - 1;
        ends && path.windows(2).all(|pair| pair[1] == pair[0] || pair[1] == pair[0] + 1)
    };
    let paths: Vec<_> = tuples(tokens, frames).filter(is_monotonic).collect();
    assert_eq!(paths.len(), 10);
    for (name, shape, [frame_stride, token_stride]) in
        [("mas", [tokens, frames], [1, frames]), ("mas_transposed", [frames, tokens], [tokens, 1])]
    {
        let cells = |path: &Vec<usize>| {
            (0..frames).map(|t| t * frame_stride + path[t] * token_stride).collect()
        };
        let inputs = [Tensor::random(&shape, &mut Rng::with_seed(12))];
        assert_example_chooses_among(name, &inputs, &Vec::from_iter(paths.iter().map(cells)));
    }
}

#[test]
fn a_blank_in_a_target_is_refused() {
    for (name, shape) in [("ctc", &[6, 3][..]), ("rnnt", &[6, 4, 3])] {
        let logp = Tensor::random(shape, &mut Rng::with_seed(8));
        let inputs = [logp, Tensor::vector([1.0, 0.0, 2.0])];
        for kernel in engines(&example(name, Smoothing::Soft)) {
            let error = call(&kernel, &inputs, 1.0).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Check);
            assert!(error.to_string().contains("the blank"), "{error}");
        }
    }
}

fn dynamic_programs() -> impl Iterator<Item = (&'static str, Program)> {
    let names = cookbook::all().iter().map(|each| (each.name(), each.source()));
    let dps = names.filter(|(_, source)| source.contains("\ndp "));
    dps.map(|(name, _)| (name, example(name, Smoothing::Soft)))
}

#[test]
fn an_empty_item_has_the_value_of_the_empty_structure() {
    for (name, program) in dynamic_programs() {
        let signature = &program.signatures()[0];
        let mut inputs = sample_inputs(signature, &mut Rng::with_seed(9));
        for (input, port) in inputs.iter_mut().zip(&signature.inputs) {
            for (length, axis) in input.shape.iter_mut().rev().zip(port.shape.iter().rev()) {
                if axis.size.is_some_and(|size| !signature.is_shared_size(size)) {
                    *length = axis.offset as usize;
                }
            }
            input.data.truncate(input.shape.iter().product());
        }
        let got = call(&program.interpret::<f64>(name).unwrap(), &inputs, 1.0).unwrap();
        // These two must choose a state or an action even so, and have none.
        if !["viterbi", "value_iteration"].contains(&name) {
            assert_eq!(got.value, [0.0; 5], "{name}");
            assert!(got.gradient.iter().all(|&slope| slope == 0.0), "{name}");
        }
    }
}

#[test]
fn an_empty_item_leaves_the_rest_of_its_batch_alone() {
    let kernel = example("crf", Smoothing::Soft).jit::<f32>("crf").unwrap();
    let zeros = |shape: &'static [usize]| View::new(&[0.0; 24][..shape.iter().product()], shape);
    let mut call = kernel.call().lengths("T", &[3, 0, 1, 0]);
    for (name, shape) in
        [("emit", &[4, 3, 2][..]), ("trans", &[2, 2]), ("first", &[2]), ("last", &[2])]
    {
        call = call.input(name, zeros(shape).unwrap());
    }
    let got = call.gradient_of("value").unwrap();
    let values = Vec::from_iter(got.outputs.get("value").unwrap().iter().map(|&x| f64::from(x)));
    assert!(error_of(&values, &[8f64.ln(), 0.0, 2f64.ln(), 0.0], 1.0) < 1e-6);
    assert!(got.gradients.get("first").unwrap().iter().all(|count| (count - 1.0).abs() < 1e-6));
}

/// An infinite mask gives what a merely enormous one does, wherever a path is left.
#[test]
fn an_infinite_score_masks_its_choice() {
    let mut rng = Rng::with_seed(10);
    for (name, program) in dynamic_programs().filter(|(name, _)| !name.ends_with("_dtw")) {
        let kernel = program.interpret::<f64>(name).unwrap();
        let mut inputs = sample_inputs(&program.signatures()[0], &mut rng);
        if name == "value_iteration" {
            // State 0 has no action, and nothing leads to it.
            inputs[0].data.chunks_mut(16).for_each(|item| item[..4].fill(f64::NEG_INFINITY));
            for input in &mut inputs[1..3] {
                let masked = |(at, x): (usize, &f64)| if at % 4 == 0 { 0.0 } else { x.abs() };
                input.data = input.data.iter().enumerate().map(masked).collect();
            }
        }
        let mask = if name == "dtw" { f64::INFINITY } else { f64::NEG_INFINITY };
        inputs[0].data.iter_mut().skip(2).step_by(9).for_each(|score| *score = mask);
        let got = call(&kernel, &inputs, 1.0).unwrap();
        inputs[0] = inputs[0].clone().map(|score| score.clamp(-1e9, 1e9));
        let enormous = call(&kernel, &inputs, 1.0).unwrap();
        assert!(got.value.iter().any(|value| value.is_finite()), "{name}");
        for (value, expected) in got.value.iter().zip(enormous.value) {
            let is_right = (value - expected).abs() < 1e-9;
            assert!(is_right || value.is_infinite() && expected.abs() > 1e8, "{name}: {got:?}");
        }
        assert!(got.gradient.iter().chain(&got.hvp).all(|x| x.is_finite()), "{name}");
    }
}
