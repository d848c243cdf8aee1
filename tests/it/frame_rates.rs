//! The frame rate of a file of tracks is given or certain, and never assumed.

use crate::support::Sandbox;

/// A pedestrian at 1.25 m/s in ETH's frames, of which there are 15 per second.
const ETH: &str = "0\t1\t0.0\t2.0\n6\t1\t0.5\t2.0\n12\t1\t1.0\t2.0\n";

fn create_sandbox(tracks: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tracks.txt", tracks);
    sandbox
}

#[test]
fn four_column_file_needs_frame_rate() {
    let sandbox = create_sandbox(ETH);
    for command in ["info tracks.txt", "convert tracks.txt out.csv", "info tracks.txt -s time_step=0.4"] {
        sandbox.mynah(&format!("tracks {command}")).exits(2).says("needs `frame_rate`");
    }
    sandbox.mynah("tracks info tracks.txt -s frame_rate=15").exits(0).says("The median speed is 1.25 m/s");
    let suite = "[[grid]]\nenvs = 'Traffic-v0'\nalgorithms = 'bc'\n[envs.Traffic-v0]\nfile = 'tracks.txt'";
    sandbox.write("suite.toml", suite);
    sandbox.run().exits(2).says("needs `frame_rate`");
}

#[test]
fn stanford_layout_implies_30_frames_per_second_only_with_stanford_labels() {
    let format_boxes = |label: &str| format!("1 0 0 2 2 0 0 0 0 \"Biker\"\n1 1 0 3 2 15 0 0 0 \"{label}\"\n");
    let command = "tracks info tracks.txt -s scale=1";
    create_sandbox(&format_boxes("Biker")).mynah(command).exits(0).says("The median speed is 2.00 m/s");
    let sandbox = create_sandbox(&format_boxes("person"));
    sandbox.mynah(command).exits(2).says("line 2: its label \"person\"").says("needs `frame_rate`");
    sandbox.mynah(&format!("{command} -s frame_rate=15")).exits(0).says("The median speed is 1.00 m/s");
}

#[test]
fn frame_numbers_are_not_read_as_seconds() {
    let format_csv = |column: &str| format!("track,{column},x,y\n1,0,0,0\n1,6,0.5,0\n1,12,1,0\n");
    for (column, settings) in [("time", "frame_rate=15"), ("Frame_ID", "columns.time=Frame_ID")] {
        let sandbox = create_sandbox(&format_csv(column));
        let command = format!("tracks info tracks.txt -s {settings}");
        sandbox.mynah(&command).exits(2).says(&format!("`columns.frame = \"{column}\"`"));
        // Both pieces of advice make the file load.
        let command = format!("tracks info tracks.txt -s columns.frame={column} -s frame_rate=15");
        sandbox.mynah(&command).exits(0).says("over 0.8 s");
        let command = format!("tracks info tracks.txt -s columns.time={column} -s frame_rate=1");
        sandbox.mynah(&command).exits(0).says("over 12.0 s");
    }
}
