//! Random expanded Core, as vector code and in the interpreter. Its reals are small whole numbers,
//! so the two must agree exactly.

use std::sync::Arc;

use ltlc_runtime::{Axis, Check, Kernel, KernelKind, Port, Signature, View};

use super::random;
use crate::backend::c::{Isa, Native};
use crate::backend::cranelift::{Code, Cpu, MACHINE, Target};
use crate::backend::{self, Loader};
use crate::engine::{Host, Jit};
use crate::interp::{Derivatives, Interpreter};
use crate::ir::{Binary, Builder, Float, Function, Role, Stmt, TableKind, Type};
use crate::low::Machine;
use crate::lower::lower;
use crate::schedule::{ItemGroups, Lanes, Order, Plan, Planner, Variant, Varying};
use crate::skip::skip;

fn signature() -> Signature {
    let axes = |sizes: &[usize]| sizes.iter().map(|&size| Axis::new(Some(size), 0)).collect();
    let mut signature = Signature::new("random", KernelKind::Dp);
    signature.sizes = ["N", "M", "S"].map(String::from).into();
    let inputs: [(_, &[_]); 4] = [("x", &[0, 1]), ("w", &[2]), ("k", &[0]), ("c", &[])];
    signature.inputs = inputs.map(|(name, sizes)| Port::new(name, axes(sizes))).into();
    signature.inputs[1].shared = true;
    signature.inputs[2..].iter_mut().for_each(|input| input.int = true);
    signature.outputs = vec![Port::new("value", vec![])];
    signature.checks = vec![Check::default()];
    signature
}

/// No guard fails, so there is no safe variant.
fn plan(function: &Function, machine: Machine, variant: Variant) -> Plan {
    Plan { is_guarded: false, ..Plan::new(variant, machine, function.clone(), Default::default()) }
}

fn backward(plan: &Plan) -> crate::low::Function {
    lower(String::new(), plan, 1, &mut |_, _| {}).unwrap()
}

fn cranelift() -> Arc<dyn Loader> {
    Arc::new(Host::get().unwrap().cranelift.clone())
}

fn compiled(function: Function, takes_items: bool, loader: Arc<dyn Loader>) -> Kernel<f32> {
    let machine = loader.machine();
    let plan = Box::new(move |variant| Ok(Arc::new(plan(&function, machine, variant))));
    let groups = takes_items.then_some(ItemGroups {
        states: None,
        least_items: 2,
        least_width: machine.least_width,
        width: machine.width,
    });
    let planner = Planner {
        signature: signature(),
        float: Float::F32,
        machine,
        groups,
        is_factored: false,
        plan,
    };
    // SAFETY: the code is made for this signature and for `f32`.
    unsafe { Kernel::new(signature(), Arc::new(Jit::new(planner, loader).unwrap())) }
}

fn interpreted(function: Function) -> Kernel<f32> {
    let value = Function { stages: function.stages[..1].into(), ..function.clone() };
    let gradient = Box::new(move |target: &mut Function| target.clone_from(&function));
    let derivatives = Derivatives { gradient, second_order: Box::new(|_| ()) };
    let interpreter = Interpreter::new(signature(), Float::F32, value, derivatives);
    // SAFETY: the interpreter is made for this signature and for `f32`.
    unsafe { Kernel::new(signature(), Arc::new(interpreter)) }
}

/// Both gradients of a ragged batch, with NaN in its padding and perhaps with gaps in its rows.
fn gradients(kernel: &Kernel<f32>, seed: u64, width: usize) -> [Vec<f32>; 2] {
    let mut random = fastrand::Rng::with_seed(seed);
    let lengths = [width + 1..2 * width + 1, 1..11, 1..2 * width + 3, 1..7];
    let [batch, n, m, s] = lengths.map(|range| random.usize(range));
    let [rows, columns] = [n, m].map(|padded| {
        let least = if random.bool() { padded } else { 1 };
        Vec::from_iter((0..batch).map(|_| random.usize(least..=padded)))
    });
    let gap = random.usize(1..3);
    let cell = |cell: usize| match (cell / gap / m / n, cell / gap / m % n, cell / gap % m) {
        (item, row, column) if row < rows[item] && column < columns[item] => {
            f32::from(random.i8(-4..5))
        }
        _ => f32::NAN,
    };
    let x = Vec::from_iter((0..batch * n * m * gap).map(cell));
    let w = Vec::from_iter((0..s).map(|_| f32::from(random.i8(-4..5))));
    let k = Vec::from_iter((0..batch * n).map(|_| random.i64(-3..9)));
    let largest = random.i64(0..3);
    let c = Vec::from_iter((0..batch).map(|_| random.i64(0..=largest)));
    let strides = [n * m * gap, m * gap, gap].map(|stride| stride as isize);
    let call = kernel
        .call()
        .input("x", View::strided(&x, 0, &[batch, n, m], &strides).unwrap())
        .input("w", View::new(&w, &[s]).unwrap())
        .int_input("k", View::new(&k, &[batch, n]).unwrap())
        .int_input("c", View::new(&c, &[batch]).unwrap())
        .lengths("N", &rows)
        .lengths("M", &columns)
        .threads(1);
    let result = call.gradient_of("value").unwrap();
    ["x", "w"].map(|name| result.gradients.get(name).unwrap().to_vec())
}

fn agrees_with_core(seeds: u64, loader: Arc<dyn Loader>) {
    let width = loader.machine().width;
    let mut nonzero = 0;
    for seed in 0..seeds {
        let function = random::function(seed);
        let reference = interpreted(function.clone());
        let kernels = [false, true].map(|items| compiled(function.clone(), items, loader.clone()));
        for data in 2 * seed..2 * seed + 2 {
            let expected = gradients(&reference, data, width);
            for (items, kernel) in kernels.iter().enumerate() {
                assert_eq!(gradients(kernel, data, width), expected, "{seed} {items}\n{function}");
            }
            nonzero += u64::from(expected[0].iter().any(|&x| x != 0.0));
        }
    }
    assert!(2 * nonzero > 3 * seeds, "{nonzero}");
}

#[test]
fn lanes_compute_what_the_interpreter_does() {
    agrees_with_core(60, cranelift());
}

#[test]
fn so_do_lanes_of_every_width() {
    for (width, seeds) in [(1, 20), (4, 20), (8, 10), (16, 5)] {
        agrees_with_core(seeds, Arc::new(backend::LowInterpreter::new(width)));
    }
}

#[test]
fn and_so_does_c_for_each_instruction_set() {
    for isa in Isa::available() {
        match Native::new(isa) {
            Ok(native) => agrees_with_core(4, Arc::new(native)),
            Err(why) => skip(format_args!("{isa:?}: {why}")),
        }
    }
}

/// Its backward stage has `count` values that all live through one loop.
fn crowded(count: u32) -> Function {
    let mut function = random::function(0);
    let [x, gradient] = [Role::Input, Role::Gradient].map(|role| {
        let port = TableKind::Port { role, index: 0, shared: false };
        function.all_tables().find(|&table| function[table].kind == port).unwrap()
    });
    let mut b = Builder::new(&mut function);
    let (zero, rows, nothing) = (b.int(0), b.size(0), b.real(0.0));
    let corner = b.load(x, &[zero, zero]);
    let corner = b.convert(Type::REAL, corner);
    let terms = Vec::from_iter((0..count).map(|n| b.with_real(Binary::Add, corner, n.into())));
    let (sum, range) = (b.declare(Binary::Add, nothing), b.range(zero, rows));
    b.for_each(range, |b, _| terms.iter().for_each(|&term| b.update(sum, term)));
    let sum = b.read(sum);
    let value = b.convert(Type::Real(Float::F32), sum);
    b.push(Stmt::Accumulate { table: gradient, index: vec![zero, zero], value });
    function.stages[1] = b.finish();
    function
}

#[test]
fn a_stage_may_need_more_stack_than_its_thread_has() {
    let (function, stack_bytes) = (crowded(5000), 128 << 10);
    let lanes = Lanes::Items(Varying::NONE);
    let plan = plan(&function, MACHINE, Variant::fast(Order::Gradient, lanes, MACHINE.width));
    let code = Code::of(&backward(&plan), &*Target::host().unwrap().isa(false).unwrap()).unwrap();
    assert!(code.stack_bytes > stack_bytes, "{}", code.stack_bytes);

    let (kernel, reference) =
        (compiled(function.clone(), true, cranelift()), interpreted(function));
    let thread = std::thread::Builder::new().stack_size(stack_bytes);
    let found = thread.spawn(move || gradients(&kernel, 0, 4)).unwrap().join().unwrap();
    assert_eq!(found, gradients(&reference, 0, 4));
}

#[test]
fn every_target_takes_the_code_without_a_library() {
    for triple in ["x86_64-unknown-linux-gnu", "aarch64-apple-darwin"] {
        let isa = Target::new(Some(triple), Some(Cpu::Baseline)).unwrap().isa(true).unwrap();
        for (seed, lanes) in
            (0..16).zip([Lanes::Loops, Lanes::Items(Varying(u64::MAX))].iter().cycle())
        {
            let variant = Variant::fast(Order::Gradient, *lanes, MACHINE.width);
            Code::of(&backward(&plan(&random::function(seed), MACHINE, variant)), &*isa).unwrap();
        }
    }
}
