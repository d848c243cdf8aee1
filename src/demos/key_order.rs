//! Puts the parts of a `Dict` or `Tuple` observation in mynah's order, in which keys are sorted.

use std::borrow::Cow;

use super::assess::{Assessment, Assessor};
use super::columns::{parse_tuple_index, plain};
use super::recording::SourceField;
use super::{KeyOrder, Reading, Recording};
use crate::env::Component;

/// A recording whose columns are in mynah's order.
pub(super) struct OrderedRecording<'a> {
    pub recording: Cow<'a, Recording>,
    pub assessment: Assessment,
    /// The order of the flat file, if the space allows two.
    pub key_order: Option<KeyOrder>,
}

/// Returns the index of the component that `field` is named after, and the field's number within that component.
fn match_component(field: &SourceField, components: &[Component]) -> Option<(usize, usize)> {
    let keys = field.name.split('/').map(|key| parse_tuple_index(key).map_or(key.into(), |index| index.to_string()));
    let path = keys.map(|key| format!("/{key}")).collect::<String>();
    let find_component = |path: &str| {
        let matches =
            (0..components.len()).filter(|&index| path.ends_with(&format!("/{}", plain(&components[index].name))));
        matches.max_by_key(|&index| components[index].name.len())
    };
    if let Some(index) = find_component(&path) {
        return Some((index, 0));
    }
    // A table has a column `key_0`, `key_1`… for each value.
    let (stem, number) = path.rsplit_once('_')?;
    Some((find_component(stem)?, number.parse().ok()?))
}

/// Returns the file's column for each of mynah's, if the file names every component.
fn order_by_name(fields: &[SourceField], components: &[Component]) -> Option<Vec<usize>> {
    let mut columns = Vec::new();
    for field in fields {
        let key = match_component(field, components)?;
        columns.extend((columns.len()..columns.len() + field.width).map(|column| (key, column)));
    }
    columns.sort();
    let expected =
        components.iter().enumerate().flat_map(|(index, component)| std::iter::repeat_n(index, component.width));
    expected
        .eq(columns.iter().map(|((index, _), _)| *index))
        .then(|| columns.iter().map(|(_, column)| *column).collect())
}

/// Returns the column in `gymnasium.spaces.flatten`'s order for each of mynah's.
fn order_as_declared(components: &[Component]) -> Vec<usize> {
    let list_columns = |component: &Component| {
        let earlier = components.iter().filter(|other| other.declared_index < component.declared_index);
        let start: usize = earlier.map(|other| other.width).sum();
        start..start + component.width
    };
    components.iter().flat_map(list_columns).collect()
}

/// Returns the number of steps that speak for a reading, or `None` if the file does not fit under it.
fn count_supporting_steps(assessment: &Result<Assessment, String>) -> Option<usize> {
    let assessment =
        assessment.as_ref().ok().filter(|assessment| assessment.fault.is_none() || assessment.is_reward_fault)?;
    Some(assessment.evidence.as_ref().map_or(0, |evidence| evidence.step_count))
}

impl Assessor<'_> {
    /// Orders the columns of `recording` by their names, by `reading.key_order`, or by which order fits.
    pub fn order_components<'a>(
        &mut self,
        recording: &'a Recording,
        reading: &Reading,
    ) -> Result<OrderedRecording<'a>, String> {
        let components = self.blueprint.encoding().components;
        let reorder = |order: &[usize]| match order.is_sorted() {
            true => Cow::Borrowed(recording),
            false => Cow::Owned(recording.reorder_columns(order)),
        };
        let declared_order = order_as_declared(&components);
        let named_order = order_by_name(&recording.observation_fields, &components);
        if named_order.is_some() || declared_order.is_sorted() {
            let recording = reorder(&named_order.unwrap_or_default());
            return Ok(OrderedRecording { assessment: self.assess(&recording, reading)?, recording, key_order: None });
        }

        let declared = reorder(&declared_order);
        let sorted_assessment = self.assess(recording, reading);
        let declared_assessment = self.assess(&declared, reading);
        let support = [&sorted_assessment, &declared_assessment].map(count_supporting_steps);
        let key_order = match (reading.key_order, support) {
            (Some(key_order), _) => key_order,
            (None, [None, Some(_)]) => KeyOrder::Declared,
            (None, [None, None]) if sorted_assessment.is_err() => KeyOrder::Declared,
            (None, [_, None]) => KeyOrder::Sorted,
            (None, [Some(sorted), Some(declared)]) if declared > 2 * sorted => KeyOrder::Declared,
            (None, [Some(sorted), Some(declared)]) if sorted > 2 * declared => KeyOrder::Sorted,
            (None, [Some(_), Some(_)]) => return Err(describe_ambiguity(&components)),
        };
        let (recording, assessment) = match key_order {
            KeyOrder::Sorted => (Cow::Borrowed(recording), sorted_assessment?),
            KeyOrder::Declared => (declared, declared_assessment?),
        };
        Ok(OrderedRecording { recording, assessment, key_order: Some(key_order) })
    }
}

fn describe_ambiguity(components: &[Component]) -> String {
    let join_names =
        |components: &[Component]| Vec::from_iter(components.iter().map(|part| part.name.as_str())).join(", ");
    let mut declared = components.to_vec();
    declared.sort_by_key(|component| component.declared_index);
    format!(
        "its observations are flat, and its steps do not show the order of their keys; set `key_order = \"declared\"` \
         for {}, as `FlattenObservation` gives them, or `key_order = \"sorted\"` for {}, as mynah writes them",
        join_names(&declared),
        join_names(components)
    )
}
