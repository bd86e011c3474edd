//! Adding a port to a function and to its signature alike.

use ltlc_runtime::{Axis, Port, Signature};

use super::{Extent, Function, Role, Table, TableKind, Type};

impl Function {
    pub fn new_input(&mut self, signature: &mut Signature, port: Port) -> Table {
        self.new_port(Role::Input, &mut signature.inputs, port)
    }

    pub fn new_output(&mut self, signature: &mut Signature, port: Port) -> Table {
        self.new_port(Role::Output, &mut signature.outputs, port)
    }

    fn new_port(&mut self, role: Role, ports: &mut Vec<Port>, port: Port) -> Table {
        let kind = TableKind::Port { role, index: ports.len(), shared: port.shared };
        let ty = if port.int { Type::Int } else { Type::REAL };
        let extent =
            |axis: &Axis| axis.size.map_or(Extent::Const(0), Extent::Size).plus(axis.offset);
        let table = self.new_table(&port.name, kind, ty, port.shape.iter().map(extent).collect());
        ports.push(port);
        table
    }
}
