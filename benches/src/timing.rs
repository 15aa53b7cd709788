//! Medians of repeated runs, and how they are printed.

use std::hint::black_box;
use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(60);

/// The median seconds of `run`. Dropping its result is not timed.
pub fn time<R>(mut run: impl FnMut() -> R) -> f64 {
    time_after(|| (), |()| run())
}

/// [`time`], with an untimed `prepare` before each run.
pub fn time_after<P, R>(mut prepare: impl FnMut() -> P, mut run: impl FnMut(P) -> R) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    // At least five runs, or three of something slow, and the first is a warm-up.
    while start.elapsed() < BUDGET || times.len() < if start.elapsed() < 6 * BUDGET { 6 } else { 3 }
    {
        let prepared = prepare();
        times.push(once(|| run(prepared)).0);
    }
    times.remove(0);
    times.sort_by(f64::total_cmp);
    times[(times.len() - 1) / 2]
}

/// The seconds of one run, and its result.
pub fn once<R>(run: impl FnOnce() -> R) -> (f64, R) {
    let start = Instant::now();
    let result = black_box(run());
    (start.elapsed().as_secs_f64(), result)
}

/// Of five rounds that each time two contestants, the one with the median ratio. A machine whose
/// speed changes now and then so favours neither.
pub fn in_turns(mut round: impl FnMut() -> [f64; 2]) -> [f64; 2] {
    let mut rounds = [(); 5].map(|()| round());
    rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    rounds[2]
}

/// Seconds, with a unit that suits them.
pub fn show(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..0.1 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{:.0} ms", seconds * 1e3),
    }
}

/// Prints one row of a Markdown table.
pub fn row(cells: &[&dyn std::fmt::Display]) {
    println!("| {} |", cells.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
}

/// Prints the head of a Markdown table.
pub fn head(titles: &[&str]) {
    println!("\n| {} |\n|{}", titles.join(" | "), "---|".repeat(titles.len()));
}
