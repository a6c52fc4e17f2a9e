//! Lists the kernels that spill: `cargo run --example spills -- fixtures/bundle.hipfb`.

use gpubrowse::{Filter, Inventory};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os()
        .nth(1)
        .ok_or("name a library, wheel or folder")?;
    for kernel in Inventory::open(path)?.kernels(&Filter::parse("spills>0")?) {
        let spills = kernel.number("spills").unwrap_or(0);
        let object = kernel.object();
        // Names come from the file, so they are escaped before a terminal sees them.
        let processor = object.processor().unwrap_or("?");
        let name = kernel.demangled();
        println!(
            "{spills:>6}  {:16}  {}",
            processor.escape_debug().to_string(),
            name.escape_debug()
        );
    }
    Ok(())
}
