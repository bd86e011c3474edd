mod lanes;
mod launcher;
mod random;
