//! A temporary folder to write inputs into and run the command in.

use std::env;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::Command;

use npyz::WriterBuilder;

use super::{Run, command};

/// Removed when it is dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    /// The full path of a name in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Reads a text file.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes an array in C order.
    pub fn write_npy<T: npyz::AutoSerialize>(&self, name: &str, shape: &[u64], values: &[T]) {
        let file = BufWriter::new(File::create(self.write(name, "")).unwrap());
        let options = npyz::WriteOptions::<T>::new().default_dtype().shape(shape);
        let mut writer = options.writer(file).begin_nd().unwrap();
        values.iter().for_each(|value| writer.push(value).unwrap());
        writer.finish().unwrap();
    }

    /// The shape and the values of an array whose type is exactly `T`.
    #[track_caller]
    pub fn read_npy<T: npyz::Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let bytes = fs::read(self.path(name)).unwrap();
        let file = npyz::NpyFile::new(bytes.as_slice()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    /// Runs `ltlc` here, so that diagnostics show short paths. Spaces separate the arguments.
    pub fn ltlc(&self, args: &str) -> Run {
        Run::of(command().current_dir(self.0.path()).args(args.split_whitespace()))
    }

    /// Runs a script here, in which `ltlc` is the command.
    pub fn in_shell(&self, script: &str) -> Run {
        let binary = PathBuf::from(command().get_program());
        let path = format!("{}:{}", binary.parent().unwrap().display(), env::var("PATH").unwrap());
        Run::of(
            Command::new("sh").current_dir(self.0.path()).env("PATH", path).args(["-c", script]),
        )
    }
}
