//! Kernels as an object file: every variant that a call can need, the entry code, and the manifest.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module};
use cranelift_object::object::write::Symbol;
use cranelift_object::{ObjectBuilder, ObjectModule};
use ltlc_runtime::abi::Entry;
use ltlc_runtime::{Error, ErrorKind, Json, Manifest, Real};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::entry::{
    Image, Int, Routine, Routines, Schedule, Task, Word, Writer, possible_variation,
};
use super::error::failed;
use super::source::Source;
use super::stage::Code;
use super::target::Target;
use crate::ir::Float;
use crate::loops::{Lanes, Order, Plan, Tier, Variant, Varying};

/// A library runs on its caller's stack, which it can neither measure nor grow.
const STACK_KIB: usize = 1024;

/// The object file that `manifest` describes. The same inputs give the same bytes.
pub fn object(sources: &[Source], manifest: &Manifest, target: &Target) -> Result<Vec<u8>, Error> {
    let isa = target.isa(true)?;
    let compiled: Vec<_> = sources.par_iter().map(|source| compile(source, &*isa)).collect();

    let builder = ObjectBuilder::new(isa, "ltlc", cranelift_module::default_libcall_names());
    let mut module = ObjectModule::new(builder.map_err(failed)?);
    let routines = Routines::define(&mut module)?;
    let mut file = File { module, routines, code: <_>::default(), constants: <_>::default() };
    for (source, variants) in sources.iter().zip(compiled) {
        file.add_kernel(source, variants?, manifest)?;
    }
    file.finish(manifest)
}

/// The schedules of an object: for one item at a time, for items that are alike, and for any items.
/// Where the JIT would compile for just the sizes that differ, an object lets them all.
fn schedules(source: &Source) -> [Lanes; 3] {
    let items = [Varying::NONE, possible_variation(&source.signature)].map(Lanes::Items);
    if source.prefers_items { [Lanes::Loops, items[0], items[1]] } else { [Lanes::Loops; 3] }
}

struct Compiled {
    plan: Arc<Plan>,
    stages: Vec<Code>,
}

/// Every variant of a kernel, on all cores. A safe one comes before those that fall back on it.
fn compile(source: &Source, isa: &dyn TargetIsa) -> Result<Vec<Compiled>, Error> {
    // The slowest first, so that the cores finish together.
    let orders = [Order::Second, Order::Gradient, Order::Value].into_par_iter();
    let compile_plan = |plan: Arc<Plan>| {
        let stages = (0..plan.function.stages.len()).into_par_iter();
        let stages: Vec<_> =
            stages.map(|stage| Code::of(&plan, stage, isa)).collect::<Result<_, _>>()?;
        stages.iter().try_for_each(|code| check_stack(source, code))?;
        Ok(Compiled { plan, stages })
    };
    let compile_order = |order| plans(source, order)?.into_par_iter().map(compile_plan).collect();
    let by_order: Vec<Vec<_>> = orders.map(compile_order).collect::<Result<_, Error>>()?;
    Ok(by_order.into_iter().flatten().collect())
}

fn check_stack(source: &Source, code: &Code) -> Result<(), Error> {
    if code.stack_bytes <= STACK_KIB << 10 {
        return Ok(());
    }
    let (name, needed) = (&source.signature.name, code.stack_bytes.div_ceil(1 << 10));
    let message = format!(
        "`{name}` would take {needed} KiB of its caller's stack, over a library's limit of \
         {STACK_KIB} KiB\n  = hint: write its long expressions as loops over tables"
    );
    Err(Error::new(ErrorKind::Compile, message))
}

/// The distinct plans that calls of one order can reach.
fn plans(source: &Source, order: Order) -> Result<Vec<Arc<Plan>>, Error> {
    let [single, alike, any] =
        schedules(source).map(|lanes| Variant { order, tier: Tier::Fast, lanes });
    let mut plans = vec![(source.plan)(single)?];
    if alike != single {
        plans.push((source.plan)(alike)?);
    }
    if any != alike {
        // What varies changes only the layout, so the passes need not run again.
        plans.push(Arc::new(Plan::new(any, plans[1].function.clone())));
    }
    if plans.iter().any(|plan| plan.guarded) {
        plans.insert(0, (source.plan)(single.safe())?);
    }
    Ok(plans)
}

#[derive(Clone, Copy)]
enum Address {
    Code(FuncId),
    Data(DataId),
}

struct File {
    module: ObjectModule,
    routines: Routines,
    /// What is defined already, by its contents.
    code: FxHashMap<Code, FuncId>,
    constants: FxHashMap<Arc<[i64]>, DataId>,
}

impl File {
    fn add_kernel(
        &mut self,
        source: &Source,
        variants: Vec<Compiled>,
        manifest: &Manifest,
    ) -> Result<(), Error> {
        let mut plans = FxHashMap::default();
        for Compiled { plan, stages } in variants {
            let stages = stages.into_iter().map(|code| self.add_code(code).map(Address::Code));
            let stages = stages.collect::<Result<Vec<_>, _>>()?;
            let safe = plan.guarded.then(|| Address::Data(plans[&plan.variant.safe()]));
            let image = Image::of_plan(source, &plan, &stages, None, safe);
            plans.insert(plan.variant, self.add_image(image)?);
        }

        let kernel = self.add_image(Image::of_kernel(source))?;
        let precision = if source.float == Float::F32 { f32::NAME } else { f64::NAME };
        for entry in Entry::ALL {
            let Task { order, stage, derivatives } = Task::of(entry);
            let plans =
                schedules(source).map(|lanes| plans[&Variant { order, tier: Tier::Fast, lanes }]);
            let query = manifest.query_symbol(&source.signature.name, precision, entry);
            self.export(&query, 2, |w, given| {
                let [plan, varying] = choose(w, kernel, plans, given[0]);
                w.call(Routine::Query, &[plan, given[0], varying, given[1]])
            })?;
            let run = manifest.entry_symbol(&source.signature.name, precision, entry);
            self.export(&run, 1, |w, given| {
                let [plan, varying] = choose(w, kernel, plans, given[0]);
                let (stage, derivatives) = (w.int(stage), w.int(derivatives));
                w.call(
                    Routine::Run,
                    &[w.address(kernel), plan, given[0], varying, stage, derivatives],
                )
            })?;
        }
        Ok(())
    }

    fn add_code(&mut self, code: Code) -> Result<FuncId, Error> {
        if let Some(&id) = self.code.get(&code) {
            return Ok(id);
        }
        let id = code.define(&mut self.module)?;
        self.code.insert(code, id);
        Ok(id)
    }

    fn add_constant(&mut self, cells: Arc<[i64]>) -> Result<DataId, Error> {
        if let Some(&id) = self.constants.get(&cells) {
            return Ok(id);
        }
        let id = self.module.declare_anonymous_data(false, false).map_err(failed)?;
        self.module.define_data(id, &words(cells.iter().copied())).map_err(failed)?;
        self.constants.insert(cells, id);
        Ok(id)
    }

    fn add_image(&mut self, image: Image<Address>) -> Result<DataId, Error> {
        let id = self.module.declare_anonymous_data(false, false).map_err(failed)?;
        let number = |word: &_| if let &Word::Int(n) = word { n } else { 0 };
        let mut data = words(image.words.iter().map(number));
        let bytes = |words: usize| words * size_of::<i64>();
        for (index, word) in image.words.into_iter().enumerate() {
            let offset = bytes(index) as u32;
            let (target, addend) = match word {
                Word::Int(_) => continue,
                Word::Inside(index) => (id, bytes(index)),
                Word::Cells(cells) => (self.add_constant(cells)?, 0),
                Word::Outside(Address::Data(other)) => (other, 0),
                Word::Outside(Address::Code(function)) => {
                    let function = self.module.declare_func_in_data(function, &mut data);
                    data.write_function_addr(offset, function);
                    continue;
                }
            };
            let target = self.module.declare_data_in_data(target, &mut data);
            data.write_data_addr(offset, target, addend as i64);
        }
        self.module.define_data(id, &data).map_err(failed)?;
        Ok(id)
    }

    /// Defines a C function of pointers that returns a status.
    fn export(
        &mut self,
        name: &str,
        pointers: usize,
        write: impl for<'w> Fn(&'w Writer<'w>, &[Int<'w>]) -> [Int<'w>; 1],
    ) -> Result<(), Error> {
        let params = vec![AbiParam::new(types::I64); pointers];
        let returns = vec![AbiParam::new(types::I32)];
        let signature = Signature { params, returns, ..self.module.make_signature() };
        let id = self.module.declare_function(name, Linkage::Export, &signature).map_err(failed)?;
        self.routines.define_caller(&mut self.module, id, |w, given| {
            let [status] = write(w, given);
            as_int(status)
        })
    }

    /// Adds the manifest, under the library's own name and under the one that a loader knows.
    fn finish(mut self, manifest: &Manifest) -> Result<Vec<u8>, Error> {
        let mut json = manifest.to_json().to_string().into_bytes();
        json.push(0);
        let mut data = DataDescription::new();
        data.define(json.into());
        let name = format!("{}_manifest", manifest.prefix);
        let id = self.module.declare_data(&name, Linkage::Export, false, false).map_err(failed)?;
        self.module.define_data(id, &data).map_err(failed)?;

        let mut product = self.module.finish();
        let &Symbol { value, size, kind, scope, section, flags, .. } =
            product.object.symbol(product.data_symbol(id));
        let name = Manifest::SYMBOL.into();
        product.object.add_symbol(Symbol {
            name,
            weak: true,
            value,
            size,
            kind,
            scope,
            section,
            flags,
        });
        product.emit().map_err(failed)
    }
}

/// The one of `plans` that serves these arguments, and what varies among their items. It returns
/// from the function if the arguments are bad.
fn choose<'w>(
    w: &'w Writer<'w>,
    kernel: DataId,
    plans: [DataId; 3],
    args: Int<'w>,
) -> [Int<'w>; 2] {
    let schedule = w.stack(size_of::<Schedule>());
    let [status] = w.call(Routine::Schedule, &[w.address(kernel), args, schedule]);
    w.when(status, || w.leave(&[as_int(status)]));
    let items = schedule.load(offset_of!(Schedule, items));
    let varying = schedule.load(offset_of!(Schedule, varying));
    let [single, alike, any] = plans.map(|plan| w.address(plan));
    [items.select(varying.select(any, alike), single), varying]
}

fn as_int(status: Int) -> Int {
    status.writer().op(|ins| ins.ireduce(types::I32, status.value))
}

/// Both architectures are little-endian.
fn words(words: impl Iterator<Item = i64>) -> DataDescription {
    let mut data = DataDescription::new();
    data.define(words.flat_map(i64::to_le_bytes).collect());
    data.set_align(size_of::<i64>() as u64);
    data
}
