//! The name of the stored section that has a scene's data. Its record goes by the scene's own.

const PREFIX: &str = "$data:";

pub(crate) fn name_for(scene: &str) -> String {
    [PREFIX, scene].concat()
}

/// The scene that a stored section belongs to.
pub(crate) fn scene_of(section: &str) -> &str {
    section.strip_prefix(PREFIX).unwrap_or(section)
}

/// Whether a stored section has a scene's data, and not its record.
pub(crate) fn is_data(section: &str) -> bool {
    section.starts_with(PREFIX)
}
