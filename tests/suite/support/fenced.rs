//! Calls through the bare ABI, with every buffer, the tape and the scratch against pages that fault.
//! A stray access ends the process; `--nocapture` shows the seed that was running.

use std::ptr;

use fastrand::Rng;
use ltlc::{Kernel, Real};
use ltlc_runtime::Team;
use ltlc_runtime::abi::{Args, Buffer, Entry, Memory, Role, Status};

use super::random_dp::integers;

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
pub struct Memories<T> {
    rng: Rng,
    buffers: [Vec<Buffer>; 7],
    ints: Vec<Fenced<i64>>,
    read: Vec<Fenced<T>>,
    written: Vec<(String, Layout, Fenced<T>)>,
}

/// What a call is given besides its buffers.
pub struct Extents {
    pub is_lean: bool,
    /// Each size's padded extent, and its length in each item if they differ.
    pub sizes: Vec<(usize, Option<Vec<usize>>)>,
    pub items: usize,
    pub parameter: f64,
}

impl<T: Real> Memories<T> {
    pub fn new(rng: Rng) -> Memories<T> {
        let buffers = Default::default();
        Memories { rng, buffers, ints: Vec::new(), read: Vec::new(), written: Vec::new() }
    }

    /// What the kernel wrote, by name, in C order.
    pub fn results(&self) -> impl Iterator<Item = (&String, Vec<f64>)> {
        self.written.iter().map(|(name, layout, memory)| {
            (name, layout.places.iter().map(|&place| memory.elements()[place].to_f64()).collect())
        })
    }

    fn ints(&mut self, ints: &[i64]) -> *mut i64 {
        self.ints.push(Fenced::new(ints, &mut self.rng).read_only());
        self.ints[self.ints.len() - 1].data
    }

    fn add<E>(&mut self, role: Role, data: *mut E, layout: &Layout) {
        let strides = self.ints(&layout.strides);
        self.buffers[role as usize]
            .push(Buffer { data: data.wrapping_add(layout.places[0]).cast(), strides });
    }

    pub fn add_ints(&mut self, shape: &[usize], data: &mut [f64]) {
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

    pub fn add_read(&mut self, role: Role, shape: &[usize], data: &mut [f64]) {
        let (_, memory) = self.reals(role, shape, data);
        self.read.push(memory.read_only());
    }

    pub fn add_written(&mut self, role: Role, name: String, shape: &[usize]) {
        let (layout, memory) = self.reals(role, shape, &mut vec![-777.0; shape.iter().product()]);
        self.written.push((name, layout, memory));
    }

    /// Runs `entries` in turn, until one fails.
    pub fn run(&mut self, kernel: &Kernel<T>, extents: &Extents, entries: &[Entry]) -> Status {
        let sizes = self.ints(&Vec::from_iter(extents.sizes.iter().map(|size| size.0 as i64)));
        let lengths = Vec::from_iter(extents.sizes.iter().map(|(_, lengths)| match lengths {
            Some(lengths) => {
                self.ints(&Vec::from_iter(lengths.iter().map(|&n| n as i64))).cast_const()
            }
            None => ptr::null(),
        }));
        let mut args = Args {
            size: size_of::<Args>() as u64,
            sizes,
            lengths: lengths.as_ptr(),
            begin: 0,
            end: extents.items as i64,
            parameter: extents.parameter,
            buffers: self.buffers.each_ref().map(|list| list.as_ptr()),
            tape: ptr::null_mut(),
            tape_bytes: 0,
            scratch: ptr::null_mut(),
            scratch_bytes: 0,
            fault: ptr::null_mut(),
            max_memory: extents.is_lean.into(),
        };
        let mut needs = Memory::default();
        // SAFETY: `args` points at the buffers that were laid out for this kernel and these extents.
        let status = unsafe { kernel.backend().query(&Team::NONE, entries[0], &args, &mut needs) };
        assert_eq!(status.unwrap(), Status::OK);
        let mut garbage = |bytes| Fenced::new(&vec![0xf7_u8; bytes as usize], &mut self.rng);
        let tape = garbage(needs.tape_bytes);
        for &entry in entries {
            let scratch = garbage(needs.scratch_bytes);
            (args.tape, args.tape_bytes) = (tape.data.cast(), needs.tape_bytes);
            (args.scratch, args.scratch_bytes) = (scratch.data.cast(), needs.scratch_bytes);
            // SAFETY: as above, with the tape and the scratch that the query asked for.
            let status = unsafe { kernel.backend().run(&Team::NONE, entry, &args) }.unwrap();
            if status != Status::OK {
                return status;
            }
            tape.allow(libc::PROT_READ);
        }
        Status::OK
    }
}
