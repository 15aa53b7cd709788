use save_hecs::{Saveable, SavedState};

#[derive(SavedState)]
enum NoStruct {}

#[derive(SavedState)]
#[saveable("game")]
struct KeyOnTheStruct {}

#[derive(SavedState)]
struct VersionWithoutAKey {
    #[saveable(version = 2)]
    turn: u64,
}

#[derive(SavedState)]
struct SkippedWithAKey {
    #[saveable("turn", skip)]
    turn: u64,
}

#[derive(Saveable)]
#[saveable("sprite", validate = check)]
struct CheckOfAMirror(#[saveable(saved_form = TexturePath)] u32);

fn main() {}
