//! The launcher alone: closures stand in for the stages, and look at the frames that they get.

use std::cell::RefCell;
use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;

use ltlc_runtime::abi::{Args, Buffer, Entry, Fault, Memory, Role, Status};
use ltlc_runtime::{Axis, Backend, Check, KernelKind, Port, Signature, Team};

use crate::backend::LowInterpreter;
use crate::backend::cranelift::MACHINE;
use crate::engine::Jit;
use crate::ir::{Binary, Extent, Float, Function, Table, TableKind, Type};
use crate::launcher::{Links, Task, describe_plan};
use crate::low::Word;
use crate::lower::frame::{self, Frame};
use crate::schedule::{
    ItemGroups, Lanes, Order, Plan, Planner, PrecisionMode, StorageClass, Variant, Varying,
};

const X: Table = Table(0);
const K: Table = Table(1);
const VALUE: Table = Table(2);
const KEPT: Table = Table(3);
const WORK: [Table; 3] = [Table(4), Table(5), Table(6)];

/// `dp(x: [N, M], k: int, shared w: [S])`, with a tape of `[N + 1, extent]` and some scratch.
fn planner(extent: Extent) -> Planner {
    let axes = |sizes: &[usize]| sizes.iter().map(|&size| Axis::new(Some(size), 0)).collect();
    let mut signature = Signature::new("test", KernelKind::Dp);
    signature.sizes = ["N", "M", "S"].map(String::from).into();
    signature.inputs = vec![Port::new("x", axes(&[0, 1])), Port::new("k", vec![])];
    signature.inputs.push(Port::new("w", axes(&[2])));
    (signature.inputs[1].int, signature.inputs[2].shared) = (true, true);
    signature.outputs = vec![Port::new("value", vec![])];
    signature.checks = vec![Check::default(); 2];
    (signature.checks[1].line, signature.checks[1].column) = (7, 9);

    let plan = move |variant: Variant| {
        let stages = vec![vec![]; if variant.order == Order::Gradient { 2 } else { 1 }];
        let mut function = Function { sizes: vec![String::new(); 3], stages, ..Default::default() };
        let port = |role, index| TableKind::Port { role, index, shared: false };
        let (n, m) = (Extent::Size(0), Extent::Size(1));
        let cell_bytes = if variant.lanes == Lanes::Loops { 8 } else { 16 };
        let scratch = StorageClass::Scratch { stage: 0, cell_bytes };
        let kept = if variant.order == Order::Gradient {
            StorageClass::Tape { cell_bytes }
        } else {
            scratch
        };
        let tables = [
            (port(Role::Input, 0), vec![n.clone(), m.clone()], StorageClass::Parameter),
            (port(Role::Input, 1), vec![], StorageClass::Parameter),
            (port(Role::Output, 0), vec![], StorageClass::Parameter),
            (TableKind::Assigned, vec![n.clone().plus(1), extent.clone()], kept),
            (TableKind::Assigned, vec![n.clone(), m.clone()], scratch),
            (TableKind::Assigned, vec![n.clone(), m.clone()], scratch),
            (TableKind::Assigned, vec![n, m], StorageClass::Scratch { stage: 0, cell_bytes: 4 }),
        ];
        let storage = tables.map(|(kind, shape, class)| {
            function.new_table("", kind, Type::REAL, shape);
            class
        });
        Ok(Arc::new(Plan {
            storage: storage.into(),
            is_guarded: variant.mode == PrecisionMode::Fast,
            ..Plan::new(variant, MACHINE, function, Default::default())
        }))
    };
    Planner {
        is_factored: false,
        signature,
        float: Float::F32,
        machine: MACHINE,
        groups: Some(ItemGroups { least_items: 2, least_width: 4, width: 4, states: None }),
        plan: Box::new(plan),
    }
}

/// What a stand-in for a stage sees.
struct Seen<'a> {
    plan: &'a Plan,
    stage: usize,
    frame: *mut u8,
}

impl Seen<'_> {
    fn slot(&self, offset: impl FnOnce(Frame) -> i32) -> *mut i64 {
        self.frame.wrapping_offset(offset(Frame::of(self.plan)) as isize).cast()
    }

    fn get(&self, offset: impl FnOnce(Frame) -> i32) -> i64 {
        // SAFETY: the slot is in the frame.
        unsafe { *self.slot(offset) }
    }

    fn set(&self, offset: i32, word: i64) {
        // SAFETY: the slot is in the frame.
        unsafe { *self.slot(|_| offset) = word }
    }

    fn bytes(&self, table: Table) -> std::ops::Range<i64> {
        let start = self.get(|frame| frame.base(table));
        start..start + self.get(|frame| frame.span(table))
    }
}

struct StandIn<'a> {
    plan: Arc<Plan>,
    stage: &'a dyn Fn(Seen) -> i64,
}

extern "C" fn stand_in<const STAGE: usize>(frame: *mut u8, context: &StandIn) -> i64 {
    (context.stage)(Seen { plan: &context.plan, stage: STAGE, frame })
}

/// Six items of 3 × 5, with everything that the arguments point to.
struct Fixture {
    jit: Jit,
    sizes: [i64; 3],
    lengths: [Option<Vec<i64>>; 3],
    x: Vec<f32>,
    k: Vec<i64>,
    gradients: [Buffer; 3],
    tape: Vec<u8>,
    scratch: Vec<u8>,
    fault: Fault,
    /// The last word on the arguments.
    change: fn(&mut Args),
}

fn dense<T>(data: *const T) -> Buffer {
    Buffer { data: data.cast_mut().cast(), strides: ptr::null() }
}

impl Fixture {
    fn new(extent: Extent) -> Fixture {
        Fixture {
            jit: Jit::new(planner(extent), Arc::new(LowInterpreter::new(4))).unwrap(),
            sizes: [3, 5, 2],
            lengths: [None, None, None],
            x: vec![0.0; 90],
            k: vec![1; 6],
            gradients: [dense(ptr::null::<f32>()); 3],
            tape: Vec::new(),
            scratch: Vec::new(),
            fault: Fault::default(),
            change: |_| (),
        }
    }

    fn with_args<T>(&mut self, call: impl FnOnce(&Jit, &Args) -> T) -> T {
        let inputs = [dense(self.x.as_ptr()), dense(self.k.as_ptr()), dense(self.x.as_ptr())];
        let lengths = self.lengths.each_ref().map(|l| l.as_ref().map_or(ptr::null(), Vec::as_ptr));
        let mut buffers = [ptr::null(); 7];
        buffers[Role::Input as usize] = inputs.as_ptr();
        buffers[Role::Gradient as usize] = self.gradients.as_ptr();
        let mut args = Args {
            size: size_of::<Args>() as u64,
            sizes: self.sizes.as_ptr(),
            lengths: lengths.as_ptr(),
            begin: 0,
            end: 6,
            parameter: 0.0,
            buffers,
            tape: self.tape.as_mut_ptr().cast(),
            tape_bytes: self.tape.len() as u64,
            scratch: self.scratch.as_mut_ptr().cast(),
            scratch_bytes: self.scratch.len() as u64,
            fault: &mut self.fault,
            max_memory: 0,
        };
        (self.change)(&mut args);
        call(&self.jit, &args)
    }

    fn needs(&mut self, entry: Entry) -> Memory {
        let mut needs = Memory::default();
        // SAFETY: the fixture owns all that the arguments point to.
        self.with_args(|jit, args| unsafe { jit.query(&Team::NONE, entry, args, &mut needs) })
            .unwrap();
        needs
    }

    fn allocate(&mut self, entry: Entry) {
        let needs = self.needs(entry);
        self.tape = vec![0; needs.tape_bytes as usize];
        self.scratch = vec![0; needs.scratch_bytes as usize];
    }

    fn run(&mut self, entry: Entry, stage: &dyn Fn(Seen) -> i64) -> Status {
        let thunks = [stand_in::<0> as *const (), stand_in::<1> as *const ()]
            .map(|f| Word::Int(f.addr() as i64));
        let task = Task::of(entry);
        self.with_args(|jit, args| {
            // SAFETY: the fixture owns all that the arguments point to.
            let (variant, varying) = match unsafe { jit.choose(&Team::NONE, task.order, args) } {
                Ok(chosen) => chosen,
                Err(status) => return status,
            };
            let [fast, safe] = [variant, variant.safe()]
                .map(|v| StandIn { plan: (jit.planner.plan)(v).unwrap(), stage });
            let describe = |context: &StandIn, safe| {
                let address = Word::Int(ptr::from_ref(context).expose_provenance() as i64);
                let links =
                    Links { stages: &thunks, context: Some(address), zero: None, wide: None, safe };
                jit.host
                    .place(|module| describe_plan(module, &jit.planner, &context.plan, links))
                    .unwrap()
            };
            let safe = describe(&safe, None);
            let fast = describe(&fast, Some(Word::Int(safe.address as i64)));
            let (kernel, plan) = (jit.kernel.address, fast.address);
            // SAFETY: as above, and the records outlive the call.
            Status(unsafe {
                (jit.host.run)(kernel, plan, args, varying, task.stage, task.derivatives)
            } as i32)
        })
    }
}

fn random_extent(random: &mut fastrand::Rng, depth: u32) -> Extent {
    use Binary::*;
    let constants = [0, 1, -1, 2, 7, -3, 1 << 40, i64::MAX, i64::MIN];
    match random.u32(..if depth == 0 { 3 } else { 8 }) {
        0 => Extent::Const(random.choice(constants).unwrap()),
        1 => Extent::Size(random.usize(..3)),
        2 => Extent::Scalar(K),
        _ => {
            let op = random.choice([Add, Sub, Mul, FloorDiv, Mod, Min, Max]).unwrap();
            let [a, b] = [(); 2].map(|()| Box::new(random_extent(random, depth - 1)));
            Extent::Binary(op, a, b)
        }
    }
}

#[test]
fn extents_are_evaluated_as_core_has_them() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut ran, mut refused) = (0, 0);
    for _ in 0..800 {
        let extent = random_extent(&mut random, 3);
        let mut fixture = Fixture::new(extent.clone());
        let k = random.choice([0, -1, 9, -11, i64::MAX, i64::MIN]).unwrap();
        fixture.k.fill(k);
        let length = extent.evaluate(&|size| fixture.sizes[size], &|_| k).max(0);
        if length > 1 << 60 {
            assert_eq!(fixture.needs(Entry::Forward).tape_bytes, u64::MAX, "{extent:?} at {k}");
            fixture.change = |args| args.tape_bytes = u64::MAX;
            assert_eq!(fixture.run(Entry::Forward, &|_| 0), Status::SHORT_TAPE);
            refused += 1;
        } else if length < 1000 {
            fixture.allocate(Entry::Forward);
            let row = |seen: Seen| seen.get(|frame| frame.stride(KEPT, 0)) / 16;
            let status = fixture.run(Entry::Forward, &row);
            assert_eq!(i128::from(status.0), length, "{extent:?} at {k}");
            ran += 1;
        }
    }
    assert!(ran > 400 && refused > 20, "{ran} and {refused}");
}

#[test]
fn a_frame_holds_its_group_and_tables_do_not_meet() {
    let mut fixture = Fixture::new(Extent::Scalar(K));
    fixture.lengths[0] = Some(vec![1, 3, 0, 2, 1, 2]);
    fixture.k = vec![4, -2, 6, 1, 0, 3];
    fixture.allocate(Entry::Forward);
    let x = fixture.x.as_ptr() as i64;
    let (groups, taken) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    let status = fixture.run(Entry::Forward, &|seen| {
        let varying = Varying(Varying::size_bit(0) | Varying::scalar_bit(1));
        assert_eq!(seen.plan.variant.lanes, Lanes::Items(varying));
        let items = [0, 1, 2, 3].map(|lane| (seen.get(|frame| frame.base(X) + 8 * lane) - x) / 60);
        let lengths = [0, 1, 2, 3].map(|lane| seen.get(|frame| frame.size(0) + 8 * lane));
        let rows =
            [X, KEPT, WORK[0], WORK[2]].map(|table| seen.get(|frame| frame.stride(table, 0)));
        groups.borrow_mut().push((seen.get(|_| frame::LIVE_LANES), items, lengths, rows));
        let [a, b, c] = WORK.map(|table| seen.bytes(table));
        assert!(c.end <= a.start && a.end <= b.start && seen.frame as i64 <= c.start);
        assert_ne!(seen.get(|frame| frame.base(VALUE)), 0);
        taken.borrow_mut().push([seen.bytes(KEPT), b]);
        0
    });
    assert_eq!(status, Status::OK);
    let expected = [
        (4, [0, 1, 2, 3], [1, 3, 0, 2], [20, 96, 80, 20]),
        (2, [4, 5, 5, 5], [1, 2, 2, 2], [20, 48, 80, 20]),
    ];
    assert_eq!(groups.into_inner(), expected);
    let taken = taken.into_inner();
    assert!(taken[0][0].end < taken[1][0].start);
    assert!(taken[1][0].end <= fixture.tape.as_ptr_range().end as i64);
    assert!(taken[0][1].end <= fixture.scratch.as_ptr_range().end as i64);
    assert!(taken.iter().flatten().all(|bytes| bytes.start % 64 == 0 && bytes.end % 64 == 0));
}

#[test]
fn a_failed_guard_reruns_its_group_and_backward_follows() {
    let mut fixture = Fixture::new(Extent::Size(1));
    fixture.allocate(Entry::Forward);
    let x = fixture.x.as_ptr() as i64;
    let calls = RefCell::new([Vec::new(), Vec::new()]);
    let stage = |seen: Seen| {
        let (mode, item) = (seen.plan.variant.mode, (seen.get(|frame| frame.base(X)) - x) / 60);
        if (seen.stage, mode, item) == (0, PrecisionMode::Fast, 0) {
            return frame::GUARD_FAILED;
        }
        calls.borrow_mut()[seen.stage].push((mode, item, seen.bytes(KEPT)));
        0
    };
    assert_eq!(fixture.run(Entry::Backward, &stage), Status::BAD_TAPE);
    assert_eq!(fixture.run(Entry::Forward, &stage), Status::OK);
    assert_eq!(fixture.run(Entry::Backward, &stage), Status::OK);
    let [forward, backward] = calls.take();
    assert_eq!(forward, backward);
    let order: Vec<_> =
        forward.iter().map(|call| (call.0 == PrecisionMode::Safe, call.1)).collect();
    assert_eq!(order, [(true, 0), (true, 1), (true, 2), (true, 3), (false, 4)]);
    assert!(forward.windows(2).all(|pair| pair[0].2.end <= pair[1].2.start));

    fixture.change = |args| args.parameter = 2.0;
    assert_eq!(fixture.run(Entry::Backward, &stage), Status::BAD_TAPE);
    assert_eq!(fixture.run(Entry::Forward, &|_| 8), Status::CHECK_FAILED);
    assert_eq!(fixture.run(Entry::Backward, &stage), Status::BAD_TAPE);
}

#[test]
fn gradients_are_zeroed_in_any_layout_and_nothing_else_is() {
    let layouts: [[i64; 3]; 6] =
        [[15, 5, 1], [15, 1, 3], [1, 6, 18], [-15, 5, -1], [40, 11, 2], [30, -8, 1]];
    for strides in layouts {
        let mut fixture = Fixture::new(Extent::Const(1));
        let (mut x, mut w) = (vec![1.0f32; 600], [1.0f32; 3]);
        let data = x.as_mut_ptr().wrapping_add(200).cast();
        fixture.gradients[0] = Buffer { data, strides: strides.as_ptr() };
        fixture.gradients[2] = dense(w.as_mut_ptr());
        fixture.lengths[1] = Some(vec![2; 6]);
        fixture.change = |args| args.begin = 1;
        fixture.allocate(Entry::SecondOrder);
        assert_eq!(fixture.run(Entry::SecondOrder, &|_| 0), Status::OK);
        let mut expected = vec![1.0; 600];
        for cell in 15..90 {
            let offset = cell / 15 * strides[0] + cell / 5 % 3 * strides[1] + cell % 5 * strides[2];
            expected[(200 + offset) as usize] = 0.0;
        }
        assert_eq!((x, w), (expected, [0.0, 0.0, 1.0]), "{strides:?}");
    }
}

#[test]
fn a_failed_check_names_its_item_and_place() {
    let mut fixture = Fixture::new(Extent::Const(1));
    fixture.allocate(Entry::Value);
    let status = fixture.run(Entry::Value, &|seen| {
        seen.set(frame::FAULT_LANE, 1);
        seen.set(frame::FAULT_SITE, 1);
        seen.set(frame::FAULT_VALUES + 8, -4);
        if seen.get(|_| frame::LIVE_LANES) == 2 { Status::CHECK_FAILED.0.into() } else { 0 }
    });
    let Fault { item, index, line, column, values } = fixture.fault;
    assert_eq!((status, item, index, line, column), (Status::CHECK_FAILED, 5, 1, 7, 9));
    assert_eq!(values[..3], [0, -4, 0]);
}

#[test]
fn bad_arguments_get_their_status() {
    let status = |prepare: fn(&mut Fixture), change: fn(&mut Args)| {
        let mut fixture = Fixture::new(Extent::Size(1));
        fixture.allocate(Entry::Forward);
        fixture.change = change;
        prepare(&mut fixture);
        fixture.run(Entry::Forward, &|_| 0)
    };
    let changes: [(fn(&mut Args), _); 15] = [
        (|_| (), Status::OK),
        (
            |args| (args.end, args.tape, args.scratch) = (0, ptr::null_mut(), ptr::null_mut()),
            Status::OK,
        ),
        (|args| args.size = offset_of!(Args, max_memory) as u64 - 1, Status::BAD_VERSION),
        (|args| args.size = 1 << 40, Status::BAD_VERSION),
        (|args| args.sizes = ptr::null(), Status::NULL_POINTER),
        (|args| args.buffers[0] = ptr::null(), Status::NULL_POINTER),
        (|args| args.begin = -1, Status::BAD_SIZE),
        (|args| args.begin = 7, Status::BAD_SIZE),
        (|args| args.parameter = -1.0, Status::BAD_PARAMETER),
        (|args| args.parameter = f64::NAN, Status::BAD_PARAMETER),
        (|args| args.parameter = f64::INFINITY, Status::BAD_PARAMETER),
        (|args| args.parameter = 1e-310, Status::BAD_PARAMETER),
        (|args| args.tape_bytes -= 1, Status::SHORT_TAPE),
        (|args| args.scratch_bytes -= 1, Status::SHORT_SCRATCH),
        (
            |args| (args.scratch, args.fault) = (ptr::null_mut(), ptr::null_mut()),
            Status::SHORT_SCRATCH,
        ),
    ];
    for (index, (change, expected)) in changes.into_iter().enumerate() {
        assert_eq!(status(|_| (), change), expected, "change {index}");
    }
    assert_eq!(status(|f| f.sizes[1] = -1, |_| ()), Status::BAD_SIZE);
    assert_eq!(status(|f| f.sizes[1] = 1 << 31, |_| ()), Status::BAD_SIZE);
    assert_eq!(status(|f| f.lengths[0] = Some(vec![4; 6]), |_| ()), Status::BAD_LENGTH);
    assert_eq!(status(|f| f.lengths[0] = Some(vec![-1; 6]), |_| ()), Status::BAD_LENGTH);
    assert_eq!(status(|f| f.lengths[2] = Some(vec![2; 6]), |_| ()), Status::BAD_LENGTH);
}

#[test]
fn later_arguments_are_taken_while_their_new_fields_are_zero() {
    #[repr(C)]
    struct Later(Args, u64);
    for (field, expected) in [(0, Status::OK), (1 << 56, Status::BAD_VERSION)] {
        let status = Fixture::new(Extent::Const(1)).with_args(|jit, args| {
            let later = Later(Args { size: size_of::<Later>() as u64, ..*args }, field);
            // SAFETY: the fixture owns all that the arguments point to.
            unsafe { jit.query(&Team::NONE, Entry::Value, &later.0, &mut Memory::default()) }
        });
        assert_eq!(status, Ok(expected));
    }
}
