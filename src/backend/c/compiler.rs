//! The system's GCC or Clang.

use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::{env, fs};

use ltlc_runtime::Error;

use super::{Isa, Refusal};

/// Past this, the time of `-O2` grows much faster than the code.
const MAX_OPTIMISED_INSTRUCTIONS: usize = 40_000;

#[derive(Clone, Copy)]
pub struct Language {
    name: &'static str,
    /// The variable that names the compiler, and the program to run without it.
    variable: &'static str,
    program: &'static str,
    file: &'static str,
}

impl Language {
    pub const C: Language = Language { name: "C", variable: "CC", program: "cc", file: "kernel.c" };
    pub const CPP: Language =
        Language { name: "C++", variable: "CXX", program: "c++", file: "kernel.cpp" };
}

pub struct Compiler {
    language: Language,
    /// The program, and any arguments that the language's variable gives it.
    command: Vec<String>,
    identity: String,
    unavailable: Refusal,
}

impl Compiler {
    pub fn find(language: Language, unavailable: Refusal) -> Result<Compiler, Error> {
        let named = env::var(language.variable).ok().filter(|name| !name.trim().is_empty());
        let command = named
            .as_deref()
            .unwrap_or(language.program)
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        let mut compiler = Compiler { language, command, identity: String::new(), unavailable };
        let version = compiler.run(|command| command.arg("--version"))?.stdout;
        compiler.identity = compiler.command.join(" ") + &String::from_utf8_lossy(&version);
        // A kernel that is cached says nothing of whether the next one can be built.
        compiler.build("int trial;", &["-shared", "-fPIC"])?;
        Ok(compiler)
    }

    /// Tells it from any other compiler or version.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// None allows reassociation, which would undo the rounding inside an exponential.
    pub fn flags(&self, isa: Isa, instructions: usize) -> Vec<&'static str> {
        let level = if instructions <= MAX_OPTIMISED_INSTRUCTIONS { "-O2" } else { "-O1" };
        let mut flags = vec![level, "-std=gnu11", "-shared", "-fPIC", "-ffreestanding", "-w"];
        flags.extend([
            "-fwrapv",
            "-fno-strict-aliasing",
            "-fno-fast-math",
            "-ffp-contract=off",
            "-fno-tree-vectorize",
        ]);
        if self.identity.contains("clang") {
            // Each level of a program's nesting takes up to four of the source's.
            flags.push("-fbracket-depth=8192");
        }
        flags.extend(isa.flags());
        flags
    }

    /// The flags that refuse a function which takes more stack than this.
    pub fn stack_limit(&self, bytes: usize) -> Vec<String> {
        match self.identity.contains("clang") {
            true => {
                vec![format!("-Wframe-larger-than={bytes}"), "-Werror=frame-larger-than".into()]
            }
            false => vec![format!("-Werror=frame-larger-than={bytes}")],
        }
    }

    /// The bytes of a shared library, or of an object file if the flags say so.
    pub fn build(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>, Error> {
        self.convert(&[(self.language.file.to_owned(), source.as_bytes())], flags)
    }

    /// Several object files as one.
    pub fn join(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>, Error> {
        let named = objects.iter().enumerate().map(|(n, bytes)| (format!("{n}.o"), &bytes[..]));
        self.convert(&Vec::from_iter(named), &["-r", "-nostdlib"])
    }

    /// What the compiler makes of files with these names and contents.
    fn convert(&self, files: &[(String, &[u8])], flags: &[&str]) -> Result<Vec<u8>, Error> {
        let unavailable = self.unavailable;
        let in_folder =
            |why| unavailable(format!("cannot work in {}: {why}", env::temp_dir().display()));
        let folder = tempfile::tempdir().map_err(in_folder)?;
        let inputs = Vec::from_iter(files.iter().map(|file| folder.path().join(&file.0)));
        let output = folder.path().join("kernel.so");
        for (path, (_, contents)) in inputs.iter().zip(files) {
            fs::write(path, contents).map_err(in_folder)?;
        }
        self.run(|command| command.args(flags).args(&inputs).arg("-o").arg(&output))?;
        fs::read(output).map_err(|why| {
            unavailable(format!("`{}` wrote no library: {why}", self.command.join(" ")))
        })
    }

    fn run(&self, arguments: impl FnOnce(&mut Command) -> &mut Command) -> Result<Output, Error> {
        let unavailable = self.unavailable;
        let language = self.language.name;
        let name = self.command.join(" ");
        let mut command = Command::new(&self.command[0]);
        // Ctrl-C in an interactive host must not spoil the kernel for later calls.
        command.process_group(0);
        let output = arguments(command.args(&self.command[1..])).output();
        let output = output.map_err(|why| {
            unavailable(format!("cannot start the {language} compiler `{name}`: {why}"))
        })?;
        if output.status.success() {
            return Ok(output);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let first = said.lines().find(|line| line.contains("error")).or(said.lines().next());
        Err(unavailable(format!(
            "`{name}` failed ({}): {}",
            output.status,
            first.unwrap_or_default()
        )))
    }
}
