//! Paths to a field as people read them in errors and reports: `items[2].count`.

/// Adds a step to `path`. A step is a name, or an element in its brackets.
pub(crate) fn push(path: &mut String, step: &str) {
    if !path.is_empty() && !step.starts_with('[') {
        path.push('.');
    }
    path.push_str(step);
}

/// `outer` with one more step.
#[cfg(feature = "compat")]
pub(crate) fn join(outer: &str, step: &str) -> String {
    let mut path = outer.to_owned();
    push(&mut path, step);
    path
}

/// Whether `path` is `outer` or leads through it. `items[2]` lies within `items`, not `item`.
pub(crate) fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
