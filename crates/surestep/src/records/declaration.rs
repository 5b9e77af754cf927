//! Declares records, so that the conventions of the JSON are written once.

use serde::Serialize;
use serde_json::Value;
use surestep_base::Spelling;

/// What a field of a record can hold.
pub(crate) trait Field {
    /// Whether its key is left out.
    fn is_absent(&self) -> bool {
        false
    }

    /// What its key holds in the sibling `exact`.
    fn exact(&self) -> Option<Value> {
        None
    }

    /// Puts the options that its sentences name in this `spelling`.
    fn respell(&mut self, _spelling: Spelling) {}
}

/// `record` as JSON, with the options in its sentences in this `spelling`.
pub(crate) fn to_json(mut record: impl Field + Serialize, spelling: Spelling) -> Value {
    record.respell(spelling);
    serde_json::to_value(record).expect("a record is plain data")
}

/// Declares a struct whose fields are the keys of a JSON object, in order. The first line of each field's comment is
/// also its docstring in Python, so it names no option as a flag.
macro_rules! record {
    ($(#[$about:meta])* pub struct $name:ident { $($(#[$about_field:meta])* pub $field:ident: $type:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$about_field])* pub $field: $type,)*
        }

        const _: () = {
            use serde_json::{Map, Value};
            use $crate::records::declaration::Field;

            #[derive(serde::Serialize)]
            struct Keys<'a> {
                $(#[serde(skip_serializing_if = "Field::is_absent")] $field: &'a $type,)*
                #[serde(skip_serializing_if = "Map::is_empty")]
                exact: Map<String, Value>,
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let exact = $crate::records::values::exact_sibling(&[$((stringify!($field), &self.$field)),*]);
                    Keys { $($field: &self.$field,)* exact }.serialize(serializer)
                }
            }

            impl Field for $name {
                fn respell(&mut self, spelling: surestep_base::Spelling) {
                    $(self.$field.respell(spelling);)*
                }
            }
        };
    };
}

/// Declares an enum that JSON shows in snake case. With `from`, it mirrors an enum of an algorithm, variant by variant.
macro_rules! label {
    ($(#[$about:meta])* pub enum $name:ident { $($(#[$about_variant:meta])* $variant:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about_variant])* $variant,)*
        }

        impl $crate::records::declaration::Field for $name {}
    };
    ($(#[$about:meta])* pub enum $name:ident from $source:ty { $($(#[$about_variant:meta])* $variant:ident,)* }) => {
        label! { $(#[$about])* pub enum $name { $($(#[$about_variant])* $variant,)* } }

        impl From<$source> for $name {
            fn from(source: $source) -> Self {
                type Source = $source;
                match source {
                    $(Source::$variant => Self::$variant,)*
                }
            }
        }
    };
}

/// Makes a result serialize as its `record()`.
macro_rules! serialize_as_record {
    ($result:ident $(<$number:ident>)?) => {
        impl$(<$number: surestep_numeric::Number>)? serde::Serialize for $result$(<$number>)? {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.record(), serializer)
            }
        }
    };
}

pub(super) use {label, record, serialize_as_record};
