//! Times save-hecs beside its peers: `cargo run --release -p save-benches -- [GROUP [CASE]..]`.

mod contest;
mod genres;
mod groups;
mod memory;
mod records;
mod rivals;
mod timing;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    #[cfg(feature = "open-world")]
    if arguments.first().is_some_and(|first| first == groups::open_world::PROCESS) {
        return groups::open_world::run_process(&arguments[1..]);
    }
    if arguments.first().is_some_and(|first| first == groups::first::PROCESS) {
        return groups::first::run_process(&arguments[1..]);
    }
    let wanted = |name: &str| arguments.first().is_none_or(|group| group == name);
    let groups: Vec<_> = groups::ALL.iter().filter(|(name, _)| wanted(name)).collect();
    if groups.is_empty() {
        let names: Vec<_> = groups::ALL.iter().map(|(name, _)| name).collect();
        eprintln!("unknown group; expected one of {names:?}");
        std::process::exit(2);
    }
    memory::reuse_freed_memory();
    for (name, run) in groups {
        println!("\n## {name}\n");
        run();
    }
}

/// Whether the command line names this case of the group, or names none.
fn is_wanted(case: &str) -> bool {
    std::env::args().len() <= 2 || std::env::args().skip(2).any(|wanted| wanted == case)
}
