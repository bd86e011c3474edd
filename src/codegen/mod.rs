//! From plans to machine code, in memory or in an object file.

mod body;
mod frame;
