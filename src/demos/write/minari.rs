//! A Minari data set in HDF5.

use hdf5_pure::{AttrValue, EnumTypeBuilder, FileBuilder};
use serde_json::json;

use super::ends;
use crate::env::{ActionSpace, End, Episode};

/// The version of Minari whose layout this is.
const LAYOUT: &str = "0.5.0";

/// The files of the data set with this id, by their paths within its folder.
pub fn minari(
    episodes: &[Episode],
    (space, first_action): (&ActionSpace, i32),
    id: &str,
) -> Result<[(&'static str, Vec<u8>); 2], String> {
    let (seen, mut file) = (episodes[0].observations.layout().floats, FileBuilder::new());
    // What h5py reads as bool.
    let flag = EnumTypeBuilder::u8_based().value("FALSE", 0).value("TRUE", 1).build().expect("two members");
    for (number, episode) in episodes.iter().enumerate() {
        let rewards = episode.rewards.as_ref().filter(|_| !episode.actions.is_empty());
        let rewards = rewards.ok_or("Minari needs actions and rewards; give --env to work out the rewards")?;
        let (steps, mut group) = (episode.steps() as u64, file.create_group(&format!("episode_{number}")));
        group.set_attr("id", AttrValue::I64(number as i64));
        group.set_attr("total_steps", AttrValue::I64(steps as i64));
        group
            .create_dataset("observations")
            .with_f32_data(&episode.observations.features())
            .with_shape(&[steps + 1, seen as u64]);
        let actions = group.create_dataset("actions");
        match space {
            ActionSpace::Discrete(_) => {
                actions.with_i64_data(&episode.actions.iter().map(|&action| action as i64).collect::<Vec<_>>())
            }
            ActionSpace::Continuous(bounds) => {
                actions.with_f32_data(&episode.actions).with_shape(&[steps, bounds.len() as u64])
            }
        };
        group.create_dataset("rewards").with_f64_data(&rewards.iter().map(|&reward| reward.into()).collect::<Vec<_>>());
        for (name, end) in [("terminations", End::Terminated), ("truncations", End::Truncated)] {
            let flags: Vec<u8> = (0..episode.steps()).map(|step| ends(episode, step, end).into()).collect();
            group.create_dataset(name).with_enum_u8_data(flag.clone(), &flags);
        }
        file.add_group(group.finish());
    }
    let data = file.finish().map_err(|cause| format!("cannot lay out the HDF5 file: {cause}"))?;

    let boxed = |bounds: &[[f32; 2]]| {
        let [low, high] = [0, 1].map(|end| bounds.iter().map(|bound| bound[end]).collect::<Vec<f32>>());
        json!({ "type": "Box", "dtype": "float32", "shape": [bounds.len()], "low": low, "high": high })
    };
    let actions = match space {
        ActionSpace::Discrete(choices) => {
            json!({ "type": "Discrete", "dtype": "int64", "start": first_action, "n": choices })
        }
        ActionSpace::Continuous(bounds) => boxed(bounds),
    };
    let metadata = json!({
        "dataset_id": id,
        "minari_version": LAYOUT,
        "data_format": "hdf5",
        "total_episodes": episodes.len(),
        "total_steps": episodes.iter().map(Episode::steps).sum::<usize>(),
        "dataset_size": (data.len() as f64 / 1e5).round() / 10.0,
        "observation_space": boxed(&vec![[f32::MIN, f32::MAX]; seen]).to_string(),
        "action_space": actions.to_string(),
    });
    Ok([("data/main_data.hdf5", data), ("data/metadata.json", metadata.to_string().into_bytes())])
}
