//! Random programs through the bare ABI, with every buffer, the tape and the scratch against pages
//! that fault. A stray access ends the process; `--nocapture` shows the seed that was running.

use std::ptr;

use fastrand::Rng;
use ltlc::{ErrorKind, Kernel, Real};
use ltlc_runtime::abi::{Args, Buffer, Entry, Memory, Role, Status};

use super::for_cases;
use crate::support::random_dp::{Batch, Case, Dp, Holds, Job, Verdict, compare, integers};

/// Wide enough that a slip of many rows still lands in it.
const FENCE: usize = 1 << 20;

/// Elements that start at the start of their pages, or end at their end.
struct Fenced<E> {
    mapping: *mut u8,
    usable: usize,
    data: *mut E,
    len: usize,
}

impl<E: Copy> Fenced<E> {
    fn new(elements: &[E], rng: &mut Rng) -> Fenced<E> {
        // SAFETY: the mapping is new and private, and only its opened middle is written.
        unsafe {
            let bytes = size_of_val(elements);
            let usable = bytes.next_multiple_of(libc::sysconf(libc::_SC_PAGESIZE) as usize);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let mapping =
                libc::mmap(ptr::null_mut(), usable + 2 * FENCE, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let mapping = mapping.cast::<u8>();
            let data = mapping.add(FENCE + if rng.bool() { 0 } else { usable - bytes }).cast();
            let fenced = Fenced { mapping, usable, data, len: elements.len() };
            fenced.allow(libc::PROT_READ | libc::PROT_WRITE);
            ptr::copy_nonoverlapping(elements.as_ptr(), data, elements.len());
            fenced
        }
    }

    fn read_only(self) -> Fenced<E> {
        self.allow(libc::PROT_READ);
        self
    }

    fn allow(&self, access: i32) {
        // SAFETY: these pages are the middle of our own mapping.
        let status = unsafe { libc::mprotect(self.mapping.add(FENCE).cast(), self.usable, access) };
        assert_eq!(status, 0);
    }

    fn elements(&self) -> &[E] {
        // SAFETY: `new` wrote them, they stay readable, and no kernel is running.
        unsafe { std::slice::from_raw_parts(self.data, self.len) }
    }
}

impl<E> Drop for Fenced<E> {
    fn drop(&mut self) {
        // SAFETY: this is the whole of the mapping that `new` made.
        unsafe { libc::munmap(self.mapping.cast(), self.usable + 2 * FENCE) };
    }
}

/// Where each element of an array lies: axes in any order, some reversed, spread or repeated.
struct Layout {
    strides: Vec<i64>,
    /// In C order.
    places: Vec<usize>,
}

impl Layout {
    fn random(shape: &[usize], may_repeat: bool, rng: &mut Rng) -> Layout {
        let mut order: Vec<_> = (0..shape.len()).collect();
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        let (mut strides, mut step) = (vec![0; shape.len()], 1);
        for &axis in order.iter().rev() {
            let factor = rng.choice([1, 1, 1, 1, -1, -1, 2, i64::from(!may_repeat)]).unwrap();
            strides[axis] = step * factor;
            step = step.max(strides[axis].abs() * shape[axis] as i64);
        }
        let offsets = shape.iter().zip(&strides).fold(vec![0], |rows, (&length, stride)| {
            rows.iter()
                .flat_map(|row| (0..length as i64).map(move |at| row + at * stride))
                .collect()
        });
        let lowest = offsets.iter().min().unwrap();
        Layout {
            strides,
            places: offsets.iter().map(|offset| (offset - lowest) as usize).collect(),
        }
    }

    /// Memory that holds `data`, with NaN in the gaps. Where elements share a place the first wins,
    /// and `data` is changed to agree.
    fn scatter(&self, data: &mut [f64]) -> Vec<f64> {
        let mut memory = vec![f64::NAN; self.places.iter().max().unwrap() + 1];
        self.places.iter().zip(&*data).rev().for_each(|(&place, &x)| memory[place] = x);
        self.places.iter().zip(data).for_each(|(&place, x)| *x = memory[place]);
        memory
    }
}

/// The memory of one call, which lives as long as this does.
struct Memories<T> {
    rng: Rng,
    buffers: [Vec<Buffer>; 7],
    ints: Vec<Fenced<i64>>,
    read: Vec<Fenced<T>>,
    written: Vec<(String, Layout, Fenced<T>)>,
}

impl<T: Real> Memories<T> {
    fn ints(&mut self, ints: &[i64]) -> *mut i64 {
        self.ints.push(Fenced::new(ints, &mut self.rng).read_only());
        self.ints[self.ints.len() - 1].data
    }

    fn add<E>(&mut self, role: Role, data: *mut E, layout: &Layout) {
        let strides = self.ints(&layout.strides);
        self.buffers[role as usize]
            .push(Buffer { data: data.wrapping_add(layout.places[0]).cast(), strides });
    }

    fn add_ints(&mut self, shape: &[usize], data: &mut [f64]) {
        let layout = Layout::random(shape, true, &mut self.rng);
        // A repeating layout can make padding live, and then its value matters.
        data.iter_mut()
            .filter(|x| x.is_nan() && layout.strides.contains(&0))
            .for_each(|x| *x = 0.0);
        let memory = self.ints(&integers(&layout.scatter(data)));
        self.add(Role::Input, memory, &layout);
        for role in [Role::Gradient, Role::Direction, Role::Hvp] {
            self.buffers[role as usize]
                .push(Buffer { data: ptr::null_mut(), strides: ptr::null() });
        }
    }

    fn reals(&mut self, role: Role, shape: &[usize], data: &mut [f64]) -> (Layout, Fenced<T>) {
        let layout = Layout::random(shape, !role.is_written(), &mut self.rng);
        let memory: Vec<_> = layout.scatter(data).into_iter().map(T::from_f64).collect();
        let memory = Fenced::new(&memory, &mut self.rng);
        self.add(role, memory.data, &layout);
        (layout, memory)
    }

    fn add_read(&mut self, role: Role, shape: &[usize], data: &mut [f64]) {
        let (_, memory) = self.reals(role, shape, data);
        self.read.push(memory.read_only());
    }

    fn add_written(&mut self, role: Role, name: String, shape: &[usize]) {
        let (layout, memory) = self.reals(role, shape, &mut vec![-777.0; shape.iter().product()]);
        self.written.push((name, layout, memory));
    }

    /// Lays `batch` out, and changes it to what the layouts make of it.
    fn new(dp: &Dp, batch: &mut Batch, rng: Rng) -> Memories<T> {
        let mut this = Memories {
            rng,
            buffers: Default::default(),
            ints: Vec::new(),
            read: Vec::new(),
            written: Vec::new(),
        };
        for (at, input) in dp.inputs.iter().enumerate() {
            let shape = batch.shape(input);
            if input.holds != Holds::Reals {
                this.add_ints(&shape, &mut batch.inputs[at]);
                continue;
            }
            this.add_read(Role::Input, &shape, &mut batch.inputs[at]);
            this.add_read(Role::Direction, &shape, &mut batch.directions[at]);
            this.add_written(Role::Gradient, format!("grad_{}", input.name), &shape);
            this.add_written(Role::Hvp, format!("hvp_{}", input.name), &shape);
        }
        let items = [batch.count()];
        this.add_read(Role::Cotangent, &items, &mut batch.cotangents);
        this.add_written(Role::Output, "value".into(), &items);
        this.add_written(Role::Tangent, "tangent_value".into(), &items);
        this
    }

    /// Runs `entries` in turn, until one fails.
    fn run(&mut self, kernel: &Kernel<T>, batch: &Batch, entries: &[Entry]) -> Status {
        let sizes = self.ints(&batch.sizes.each_ref().map(|size| size.padded as i64));
        let lengths = batch.sizes.each_ref().map(|size| match &size.lengths {
            Some(lengths) => {
                self.ints(&Vec::from_iter(lengths.iter().map(|&n| n as i64))).cast_const()
            }
            None => ptr::null(),
        });
        let mut args = Args {
            size: size_of::<Args>() as u64,
            sizes,
            lengths: lengths.as_ptr(),
            begin: 0,
            end: batch.count() as i64,
            parameter: batch.temperature,
            buffers: self.buffers.each_ref().map(|list| list.as_ptr()),
            tape: ptr::null_mut(),
            tape_bytes: 0,
            scratch: ptr::null_mut(),
            scratch_bytes: 0,
            fault: ptr::null_mut(),
        };
        let mut needs = Memory::default();
        // SAFETY: `args` points at the buffers that `new` laid out for this program and batch.
        let status = unsafe { kernel.backend().query(entries[0], &args, &mut needs) };
        assert_eq!(status.unwrap(), Status::OK);
        let mut garbage = |bytes| Fenced::new(&vec![0xf7_u8; bytes as usize], &mut self.rng);
        let tape = garbage(needs.tape_bytes);
        for &entry in entries {
            let scratch = garbage(needs.scratch_bytes);
            (args.tape, args.tape_bytes) = (tape.data.cast(), needs.tape_bytes);
            (args.scratch, args.scratch_bytes) = (scratch.data.cast(), needs.scratch_bytes);
            // SAFETY: as above, with the tape and the scratch that the query asked for.
            let status = unsafe { kernel.backend().run(entry, &args) }.unwrap();
            if status != Status::OK {
                return status;
            }
            tape.allow(libc::PROT_READ);
        }
        Status::OK
    }
}

/// Puts a few integers far out of range. A count stays small, since loops run up to it.
fn make_hostile(dp: &Dp, batch: &mut Batch, rng: &mut Rng) {
    let far = [
        -1.0,
        6.0,
        64.0,
        -1e6,
        2f64.powi(31),
        2f64.powi(32),
        -(2f64.powi(32)),
        2f64.powi(61),
        1e19,
        -1e19,
    ];
    for (input, data) in dp.inputs.iter().zip(&mut batch.inputs) {
        let choices = match input.holds {
            Holds::Reals => continue,
            Holds::Count => &[0.0, -1.0, -2.0, 9.0, -1e19][..],
            _ => &far,
        };
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..data.len());
            data[at] = *rng.choice(choices).unwrap();
        }
    }
}

/// Whatever the layout, the results are those of plain arrays; whatever the integers, the kernel
/// fails just where the interpreter does.
fn stays_inside<T: Real>(case @ Case { dp, seed, .. }: &Case) -> Verdict {
    let program = case.program()?;
    let (kernel, interpreter) = (program.jit::<T>("f")?, program.interpret::<f64>("f")?);
    let (job, entries): (_, &[_]) = match seed / 2 % 3 {
        0 => (Job::Value, &[Entry::Value]),
        1 => (Job::Gradient, &[Entry::Forward, Entry::Backward]),
        _ => (Job::SecondOrder, &[Entry::SecondOrder]),
    };
    let mut rng = Rng::with_seed(*seed);
    for round in 0..12 {
        let mut batch = Batch::any(dp, &mut rng);
        if round % 2 == 1 {
            make_hostile(dp, &mut batch, &mut rng);
        }
        let mut memories = Memories::<T>::new(dp, &mut batch, rng.fork());
        let status = memories.run(&kernel, &batch, entries);
        match batch.run(dp, &interpreter, Job::Value) {
            Err(error) if error.kind() == ErrorKind::Check && status == Status::CHECK_FAILED => {
                continue;
            }
            Ok(_) if status == Status::OK => {}
            other => {
                return Err(format!(
                    "round {round}: {status:?}, but the interpreter gave {other:?}"
                )
                .into());
            }
        }
        let expected = batch.run(dp, &kernel, job)?;
        let spoilt = expected["value"].iter().any(|value| value.is_nan());
        for (name, layout, memory) in &memories.written {
            let Some(expected) = expected.get(name).filter(|_| !spoilt || name == "value") else {
                continue;
            };
            let got: Vec<_> =
                layout.places.iter().map(|&place| memory.elements()[place].to_f64()).collect();
            compare(&format!("round {round}: {name}"), &got, expected, 1e-3)?;
        }
    }
    Ok(())
}

fn in_either_precision(case: &Case) -> Verdict {
    if case.seed.is_multiple_of(2) { stays_inside::<f32>(case) } else { stays_inside::<f64>(case) }
}

#[test]
fn valid_programs_stay_inside_their_memory() {
    for_cases(36, Case::valid, in_either_precision);
}

#[test]
fn broken_programs_stay_inside_their_memory() {
    for_cases(36, Case::broken, |case| match case.program() {
        Ok(_) => in_either_precision(case),
        Err(refusal) => super::is_refusal(&refusal),
    });
}
