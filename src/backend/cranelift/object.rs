//! A module as an object file. The same module gives the same bytes.

use std::collections::hash_map::Entry;

use cranelift_entity::PrimaryMap;
use cranelift_module::{DataDescription, FuncOrDataId, Linkage, Module as _};
use cranelift_object::object::write;
use cranelift_object::{ObjectBuilder, ObjectModule};
use ltlc_runtime::{Error, ErrorKind};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, declare};
use super::error::failed;
use super::target::Target;
use crate::backend::MAX_LIBRARY_STACK_KIB;
use crate::low::{Definition, Function, Module, Symbol, Word};

type Ids = PrimaryMap<Symbol, FuncOrDataId>;

/// What two definitions must both hold to be one in the file.
#[derive(PartialEq, Eq, Hash)]
enum Contents<'m> {
    Code(&'m [u8]),
    Integers(&'m [i64]),
}

/// A further name of exported data becomes a weak alias.
pub fn object(module: &Module, target: &Target) -> Result<Vec<u8>, Error> {
    let isa = target.isa(true)?;
    let compile = |(symbol, function)| Ok((symbol, checked(function, Code::of(function, &*isa)?)?));
    let codes: Vec<Result<_, Error>> =
        Vec::from_iter(module.functions()).into_par_iter().with_max_len(1).map(compile).collect();
    let codes = codes.into_iter().collect::<Result<_, _>>()?;

    let builder = ObjectBuilder::new(isa, "ltlc", cranelift_module::default_libcall_names());
    let mut file = ObjectModule::new(builder.map_err(failed)?);
    let ids = declare_all(&mut file, module, &codes)?;
    let mut defined = FxHashSet::default();
    for (symbol, &id) in ids.iter().filter(|(_, id)| defined.insert(**id)) {
        match id {
            _ if matches!(module.definitions[symbol], Definition::Import(_)) => {}
            FuncOrDataId::Func(id) => {
                codes[&symbol].define(&mut file, id, |other| ids[other].into())?
            }
            FuncOrDataId::Data(id) => {
                let data = data(&file, &module.definitions[symbol], &ids);
                file.define_data(id, &data).map_err(failed)?;
            }
        }
    }

    let mut product = file.finish();
    let mut named = FxHashSet::default();
    for (name, symbol) in module.exports.iter().filter(|(_, symbol)| !named.insert(*symbol)) {
        let FuncOrDataId::Data(id) = ids[*symbol] else { unreachable!("only data has aliases") };
        let &write::Symbol { value, size, kind, scope, section, flags, .. } =
            product.object.symbol(product.data_symbol(id));
        let name = name.clone().into_bytes();
        product.object.add_symbol(write::Symbol {
            name,
            weak: true,
            value,
            size,
            kind,
            scope,
            section,
            flags,
        });
    }
    product.emit().map_err(failed)
}

fn checked(function: &Function, code: Code) -> Result<Code, Error> {
    if code.stack_bytes <= MAX_LIBRARY_STACK_KIB << 10 {
        return Ok(code);
    }
    let message = format!(
        "`{}` would take {} KiB of its caller's stack, over a library's limit of \
         {MAX_LIBRARY_STACK_KIB} KiB\n  = hint: write its long expressions as loops over tables",
        function.name,
        code.stack_bytes.div_ceil(1 << 10)
    );
    Err(Error::new(ErrorKind::Compile, message))
}

/// Equal code, and equal integers, get one declaration.
fn declare_all(
    file: &mut ObjectModule,
    module: &Module,
    codes: &FxHashMap<Symbol, Code>,
) -> Result<Ids, Error> {
    let names =
        FxHashMap::from_iter(module.exports.iter().rev().map(|(name, symbol)| (*symbol, name)));
    let mut known = FxHashMap::default();
    let mut ids = Ids::new();
    for (symbol, definition) in &module.definitions {
        let contents = match definition {
            _ if names.contains_key(&symbol) => None,
            Definition::Function(_) if codes[&symbol].relocations.is_empty() => {
                Some(Contents::Code(&codes[&symbol].bytes))
            }
            Definition::Integers(cells) => Some(Contents::Integers(cells)),
            _ => None,
        };
        let entry = contents.map(|contents| known.entry(contents));
        if let Some(Entry::Occupied(first)) = entry {
            ids.push(*first.get());
            continue;
        }
        let id = match (definition, names.get(&symbol)) {
            (Definition::Import(name), _) => {
                let id = file.declare_function(name, Linkage::Import, &file.make_signature());
                FuncOrDataId::Func(id.map_err(failed)?)
            }
            (Definition::Function(_), None) => FuncOrDataId::Func(declare(file)?),
            (Definition::Function(_), Some(name)) => {
                let id = file.declare_function(name, Linkage::Export, &file.make_signature());
                FuncOrDataId::Func(id.map_err(failed)?)
            }
            (_, None) => {
                FuncOrDataId::Data(file.declare_anonymous_data(false, false).map_err(failed)?)
            }
            (_, Some(name)) => FuncOrDataId::Data(
                file.declare_data(name, Linkage::Export, false, false).map_err(failed)?,
            ),
        };
        entry.map(|entry| entry.or_insert(id));
        ids.push(id);
    }
    Ok(ids)
}

/// Both architectures are little-endian.
fn data(file: &ObjectModule, definition: &Definition, ids: &Ids) -> DataDescription {
    let mut data = DataDescription::new();
    data.set_align(size_of::<i64>() as u64);
    let number = |word: &Word| if let &Word::Int(n) = word { n } else { 0 };
    data.define(match definition {
        Definition::Words(words) => words.iter().map(number).flat_map(i64::to_le_bytes).collect(),
        Definition::Integers(cells) => cells.iter().flat_map(|n| n.to_le_bytes()).collect(),
        Definition::Bytes(bytes) => bytes.as_slice().into(),
        Definition::Function(_) | Definition::Import(_) => unreachable!("a function is no data"),
    });
    let Definition::Words(words) = definition else { return data };
    for (offset, &word) in (0..).step_by(size_of::<i64>()).zip(words) {
        let Word::Address(symbol, addend) = word else { continue };
        match ids[symbol] {
            FuncOrDataId::Func(id) => {
                let function = file.declare_func_in_data(id, &mut data);
                data.write_function_addr(offset, function);
            }
            FuncOrDataId::Data(id) => {
                let target = file.declare_data_in_data(id, &mut data);
                data.write_data_addr(offset, target, addend as i64);
            }
        }
    }
    data
}
