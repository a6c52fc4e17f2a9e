#![allow(dead_code, unused_imports)]
mod format;
mod inventory;
mod name;
mod query;
mod report;
mod target;
mod text;
