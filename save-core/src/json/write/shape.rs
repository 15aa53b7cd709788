//! A shape as JSON.

use std::fmt::{self, Display};

use crate::codec::Kind;
use crate::json::shape::{Form, JsonShape, name_of};

impl Display for JsonShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.forms[..] {
            [] => f.write_str("\"any\""),
            [form] => form.fmt(f),
            forms => write!(f, "{{\"$either\": [{}]}}", joined(forms.iter())),
        }
    }
}

impl Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tag = name_of(self.kind);
        let by_position = || joined(self.parts.iter().map(|part| &part.shape));
        // Sorted, since the order in which they were met is lost on import.
        let by_name = || {
            let parts = self.by_name.values().map(|&at| &self.parts[at]);
            joined(
                parts.map(|part| format!("{}{}", String::from_utf8_lossy(&part.key), part.shape)),
            )
        };
        match self.kind {
            Kind::Struct => write!(f, "{{{}}}", by_name()),
            Kind::Enum => write!(f, "{{\"$enum\": {{{}}}}}", by_name()),
            Kind::Tuple => write!(f, "[{}]", by_position()),
            Kind::Map | Kind::OrderedMap => write!(f, "{{\"${tag}\": [{}]}}", by_position()),
            Kind::Option | Kind::Seq | Kind::Set => write!(f, "{{\"${tag}\": {}}}", self.part(0)),
            _ => write!(f, "\"{tag}\""),
        }
    }
}

fn joined(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
