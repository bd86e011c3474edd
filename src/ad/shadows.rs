//! The tables of derivatives, each shaped like the table that it belongs to.

use crate::ir::{Function, Role, Table, TableKind, Type};

/// A real table's adjoint: the cotangent of an output, the gradient of an input, or else
/// an accumulator.
pub fn adjoint(function: &mut Function, table: Table) -> Table {
    let ty = function[table].ty;
    let (kind, ty) = match function[table].kind {
        TableKind::Port { role, index, shared } => {
            let role = if role == Role::Input { Role::Gradient } else { Role::Cotangent };
            (TableKind::Port { role, index, shared }, ty)
        }
        _ => (TableKind::Accumulator, function.slope_type(ty)),
    };
    shadow(function, table, "adjoint", kind, ty)
}

/// A table's tangent, unless it is the same all along the direction.
pub fn tangent(function: &mut Function, table: Table) -> Option<Table> {
    let ty = function[table].ty;
    let kind = match function[table].kind {
        _ if !ty.is_real() => return None,
        TableKind::Port { role, index, shared } => {
            let role = match role {
                Role::Input => Role::Direction,
                Role::Output => Role::Tangent,
                Role::Gradient => Role::Hvp,
                _ => return None,
            };
            TableKind::Port { role, index, shared }
        }
        TableKind::Constant(_) => return None,
        ref kind => kind.clone(),
    };
    Some(shadow(function, table, "tangent", kind, tangent_type(ty)))
}

/// Weights depend on the differences between the tangents of long paths. So a value that needs the
/// exp domain to keep its digits needs `f64` for its tangent.
pub fn tangent_type(ty: Type) -> Type {
    if let Type::Exp(_) = ty { Type::REAL } else { ty }
}

pub fn shadow(
    function: &mut Function,
    of: Table,
    suffix: &str,
    kind: TableKind,
    ty: Type,
) -> Table {
    let name = format!("{}_{suffix}", function[of].name);
    let shape = function[of].shape.clone();
    function.new_table(name, kind, ty, shape)
}
