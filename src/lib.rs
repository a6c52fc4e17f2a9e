#![allow(dead_code)]
mod format;
mod name;
mod target;
mod text;
