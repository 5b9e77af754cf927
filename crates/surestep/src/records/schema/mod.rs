//! The schema of the records, and the tests that keep Python's classes and the manual in step with it.

mod manual;
mod python;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::{
    AnalysisRecord, ByName, DiagnosisRecord, EvaluationRecord, GatingRecord, Setting, SolutionRecord,
    TaskEvaluationRecord, TrainingRecord, VerificationRecord,
};

impl<T: JsonSchema> JsonSchema for ByName<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        BTreeMap::<String, T>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, T>::json_schema(generator)
    }
}

/// The JSON Schema of each record, label and value that a result can hold, by its name in Rust.
fn definitions() -> Map<String, Value> {
    let mut generator = SchemaGenerator::default();
    generator.subschema_for::<AnalysisRecord>();
    generator.subschema_for::<VerificationRecord>();
    generator.subschema_for::<EvaluationRecord>();
    generator.subschema_for::<TaskEvaluationRecord>();
    generator.subschema_for::<SolutionRecord>();
    generator.subschema_for::<GatingRecord>();
    generator.subschema_for::<super::JudgedRecord>();
    generator.subschema_for::<super::ImprovementRecord>();
    generator.subschema_for::<DiagnosisRecord>();
    generator.subschema_for::<Setting>();
    generator.subschema_for::<super::MonitoringRecord>();
    generator.subschema_for::<TrainingRecord>();
    generator.take_definitions(false)
}

/// The schema of `T`, given that of `T` or of `Option<T>`.
fn when_present(schema: &Value) -> &Value {
    schema.get("anyOf").map_or(schema, |choices| &choices[0])
}

/// The name of the definition that `schema` refers to.
fn referred_name(schema: &Value) -> Option<&str> {
    when_present(schema)["$ref"].as_str()?.rsplit('/').next()
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
