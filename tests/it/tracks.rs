//! Calibration, tracking and the files of tracks.

use mynah::math;
use mynah::seed::Seed;
use mynah::tracks::{Camera, Detection, Landmark, Point, Reading, Tracking, Tracks, distance, read_detections};

use crate::support::Sandbox;

const SIZE: Point = [1280.0, 720.0];

/// A camera 12 m up that looks 35° down through a barrel lens, whose centre is off the picture's. It is not mynah's
/// model: its distortion runs from the perfect lens to the real one.
fn photograph([x, y]: Point) -> Point {
    let (sin, cos) = math::sin_cos(35f64.to_radians());
    let (depth, down) = (y * cos + 12.0 * sin, 12.0 * cos - y * sin);
    let stretch = 1.0 - 0.18 * (x * x + down * down) / (depth * depth);
    [655.0 + 1000.0 * stretch * x / depth, 348.0 + 1000.0 * stretch * down / depth]
}

fn ground(across: u8, along: u8) -> impl Iterator<Item = Point> {
    let share = |nth: u8, count: u8| f64::from(nth) / f64::from(count - 1);
    let place = move |row, column| {
        let y = 9.0 + 30.0 * share(row, along) * share(row, along);
        [(share(column, across) - 0.5) * 1.1 * (0.82 * y + 6.9), y]
    };
    (0..along).flat_map(move |row| (0..across).map(move |column| place(row, column)))
}

fn landmarks(noise: f64, seed: u64) -> Vec<Landmark> {
    let mut rng = Seed::new(seed).stream("clicks");
    ground(5, 4).map(|at| [photograph(at).map(|pixel| pixel + noise * f64::from(rng.normal())), at]).collect()
}

fn camera() -> Camera {
    Camera::calibrate(&landmarks(0.0, 0), SIZE).unwrap().camera
}

#[test]
fn calibration_recovers_a_known_camera_to_under_a_pixel_away_from_its_landmarks() {
    let error = |camera: &Camera| {
        let squares =
            ground(23, 17).map(|at| distance(camera.to_image(at).unwrap(), photograph(at))).map(|gap| gap * gap);
        math::mean(&Vec::from_iter(squares)).sqrt()
    };
    let noisy =
        (0..20).map(|seed| error(&Camera::calibrate(&landmarks(0.5, seed), SIZE).unwrap().camera)).fold(0.0, f64::max);
    let corners = [0, 4, 15, 19].map(|nth| landmarks(0.0, 0)[nth]);
    let [exact, flat] = [error(&camera()), error(&Camera::calibrate(&corners, SIZE).unwrap().camera)];
    println!(
        "RMS pixels: {exact:.3} from exact landmarks, at most {noisy:.2} from 20 noisy sets, and {flat:.1} with no lens"
    );
    assert!(exact < 0.2 && noisy < 1.0 && flat > 5.0);
    assert!(ground(5, 5).all(|at| distance(camera().to_ground(camera().to_image(at).unwrap()).unwrap(), at) < 1e-9));
}

#[test]
fn a_map_in_large_coordinates_gives_the_same_camera() {
    let far =
        Vec::from_iter(landmarks(0.0, 0).into_iter().map(|[pixel, [x, y]]| [pixel, [x + 500_000.0, y + 4_000_000.0]]));
    let pixel = Camera::calibrate(&far, SIZE).unwrap().camera.to_image([500_003.0, 4_000_020.0]).unwrap();
    assert!(distance(pixel, camera().to_image([3.0, 20.0]).unwrap()) < 1e-3);
}

#[test]
fn landmarks_that_fix_no_camera_are_refused() {
    let all = landmarks(0.0, 0);
    let corners = [0, 4, 15, 19].map(|nth| all[nth]);
    let crossed = [[corners[0][0], corners[1][1]], [corners[1][0], corners[0][1]], corners[2], corners[3]];
    let in_line = Vec::from_iter([1.0, 2.0, 3.0, 4.0, 5.0].map(|t| [[100.0 * t, 50.0 * t], [t, t]]));
    for (given, size, cause) in [
        (&all[..3], SIZE, "there are 3"),
        (&in_line, SIZE, "no three in a line"),
        (&[all[0]; 5], SIZE, "no three in a line"),
        (&crossed, SIZE, "the same place"),
        (&all, [640.0, 480.0], "outside a picture of 640 × 480"),
    ] {
        let said = Camera::calibrate(given, size).err().unwrap();
        assert!(said.contains(cause), "{said}");
    }
}

fn seen(frame: usize, at: Point, appearance: &[f32]) -> Detection {
    let [x, y] = photograph(at);
    Detection { frame, bounds: [x - 15.0, y - 70.0, 30.0, 70.0], confidence: 0.9, appearance: appearance.into() }
}

#[test]
fn two_who_cross_are_followed_through_misses_and_false_boxes_and_smoothed() {
    let (mut rng, mut detections) = (Seed::new(0).stream("detector"), Vec::new());
    let place = |who: f64, frame: usize| [who * (0.14 * frame as f64 - 7.0), 20.0 + who * 0.02 * (frame as f64 - 50.0)];
    for frame in 0..100 {
        for who in [1.0, -1.0].into_iter().filter(|&who| who > 0.0 || !(45..56).contains(&frame)) {
            detections.push(seen(frame, place(who, frame).map(|along| along + 0.08 * f64::from(rng.normal())), &[]));
        }
        detections
            .extend((frame % 7 == 0).then(|| seen(frame, [rng.uniform(-8.0, 8.0), rng.uniform(26.0, 35.0)], &[])));
    }
    let tracks = Tracking::default().follow(&detections, &camera(), 10.0).unwrap().tracks.tracks;
    assert_eq!(Vec::from_iter(tracks.iter().map(|track| track.points.len())), [100, 100]);
    for (track, who) in tracks.iter().zip([1.0, -1.0]) {
        let errors =
            Vec::from_iter(track.points.iter().enumerate().map(|(frame, &at)| distance(at, place(who, frame))));
        assert!(math::mean(&errors) < 0.07, "{}", math::mean(&errors));
    }
}

#[test]
fn two_who_meet_unseen_and_turn_back_are_told_apart_by_their_looks_alone() {
    let ends = |looks: [&[f32]; 2]| {
        let both = |frame: usize| {
            [0, 1].map(|who| seen(frame, [[-0.06, 0.06][who] * (frame as f64 - 40.0).abs(), 20.0], looks[who]))
        };
        let detections = Vec::from_iter((0..80).filter(|frame| !(32..48).contains(frame)).flat_map(both));
        let tracks = Tracking::default().follow(&detections, &camera(), 10.0).unwrap().tracks.tracks;
        Vec::from_iter(tracks.iter().map(|track| [track.points[0][0], track.points[79][0]].map(f64::signum)))
    };
    assert_eq!(ends([&[], &[]]), [[-1.0, 1.0], [1.0, -1.0]]);
    assert_eq!(ends([&[1.0, 0.0], &[0.0, 1.0]]), [[-1.0, -1.0], [1.0, 1.0]]);
}

fn read(text: &str, settings: &str) -> Result<Tracks, String> {
    mynah::settings::typed::<Reading>(&toml::from_str(settings).unwrap()).unwrap().read(text)
}

#[test]
fn each_format_gives_the_same_tracks() {
    let plain = read("track,time,x,y\n1,0,1,-2\n1,0.5,2,-2\n1,1.5,4,-3\n2,1,0,0\n2,0.5,0,-1\n", "").unwrap();
    assert_eq!((plain.time_step, plain.tracks[1].first), (0.5, 1));
    assert_eq!(plain.tracks[0].points, [[1.0, -2.0], [2.0, -2.0], [3.0, -2.5], [4.0, -3.0]]);
    let boxed = |(id, frame, x, y, lost): (u8, u8, i32, i32, u8)| {
        format!("{id} {} {} {} {} {frame} {lost} 0 0 \"\"\n", x - 1, y - 3, x + 1, y + 3)
    };
    let stanford =
        [(7, 0, 2, 4, 0), (7, 15, 4, 4, 0), (7, 45, 8, 6, 0), (3, 0, 9, 9, 1), (3, 15, 0, 2, 0), (3, 30, 0, 0, 0)];
    for (text, settings) in [
        (&stanford.map(boxed).concat().replace("\"\"", "\"Biker\"")[..], "scale = 0.5"),
        ("30.0\t9.0\t1\t-2\n45\t9\t2\t-2\n45\t4\t0\t-1\n60\t4\t0\t0\n75\t9\t4\t-3", "frame_rate = 30"),
        (
            "Y;Car ID;n;X\r\n-2;a;0;1\r\n-2,0;a;1;2\r\n-3;a;3;4\r\n\r\n-1;b;1;0\r\n0;b;2;0\r\n;;;\r\n",
            "frame_rate = 2\ncolumns = { track = 'car_id', frame = 'n' }",
        ),
    ] {
        let mut found = read(text, settings).unwrap();
        found.tracks.iter_mut().for_each(|track| track.label.clear());
        assert_eq!(found, plain, "{text}");
    }
}

#[test]
fn pieces_are_joined_long_gaps_part_tracks_and_the_step_can_be_changed() {
    let text = "track,time,x,y\na,0,0,0\na,1,1,0\nb,2,2.1,0\nb,3,3,0\nc,2,2,5\nc,3,3,5\nc,9,9,5\nc,10,9,6\n";
    let lengths =
        |settings| Vec::from_iter(read(text, settings).unwrap().tracks.iter().map(|track| track.points.len()));
    assert_eq!(
        [lengths(""), lengths("join = 0.5"), lengths("join = 0.5\ntime_step = 0.5")],
        [vec![2; 4], vec![4, 2, 2], vec![7, 3, 3]]
    );
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    for (text, cause) in [
        ("", "no track with two points"),
        ("id,time,x,y\n1,0,0,0", "line 1: unknown column `track`"),
        ("track,frame,x,y\n1,0,0,0", "needs `frame_rate`"),
        ("track,time,x,y\n\n1,0,0,0\n1,1,NaN,0", "line 4: its x is \"NaN\""),
        ("track,time,x,y\n1,0,0,0\n1,1,2,5,3,5", "line 3: it has 6 fields"),
        ("track,time,x,y\n1,0,0,0\n1,0,1,0", "track 1 is in two places at 0 s"),
        ("track,time,x,y\n1,0,0,0\n1,0.001,1,0\n2,1e9,0,0", "more than the limit"),
        ("0 1 1 2 2 0 0 0 0 \"Cart\"", "needs `scale`"),
        ("1,-1,5,5,9,9,0.9,-1,-1,-1", "these are detections"),
    ] {
        let said = read(text, "").unwrap_err();
        assert!(said.contains(cause), "{said}");
    }
    assert!(read_detections("1,-1,5,5,9,9,1\n1.5,-1,5,5,9,9,1").unwrap_err().starts_with("line 2: its frame must be"));
}

#[test]
fn the_commands_go_from_detections_to_a_plot_and_replace_nothing() {
    let sandbox = Sandbox::new();
    let row = |[[u, v], [x, y]]: Landmark| format!("{u},{v},{x},{y}\n");
    sandbox.write("marks.csv", String::from_iter(landmarks(0.3, 0).into_iter().map(row)));
    let boxes = (1..=40).map(|frame| (frame, seen(frame, [0.2 * frame as f64 - 4.0, 20.0], &[]).bounds));
    sandbox.write(
        "boxes.txt",
        String::from_iter(boxes.map(|(frame, [x, y, w, h])| format!("{frame},-1,{x},{y},{w},{h},0.9,-1,-1,-1\n"))),
    );
    let svg = "<svg xmlns='http://www.w3.org/2000/svg' width='427' height='240'><rect width='427' height='240'/></svg>";
    sandbox.write("frame.png", mynah::report::png(svg));

    sandbox
        .mynah("tracks calibrate marks.csv camera.toml --size 1280x720")
        .exits(0)
        .says("error of 20 landmarks is 0.");
    let follow = "tracks follow boxes.txt tracks.csv --camera camera.toml --frame-rate 10";
    sandbox.mynah(follow).exits(0).says("1 track over 3.9 s");
    sandbox.mynah(follow).exits(2).says("tracks.csv exists");
    sandbox.mynah("tracks info tracks.csv").exits(0).says("The median speed is 2.0");
    sandbox.mynah("tracks convert tracks.csv slow.csv -s time_step=1").exits(0);
    assert_eq!(sandbox.read("slow.csv").lines().count(), 5);
    sandbox.mynah("tracks plot tracks.csv plot.svg --picture frame.png --camera camera.toml").exits(0);
    assert!(sandbox.read("plot.svg").contains("<image href=\"data:image/jpeg;base64,"));
    sandbox
        .mynah("tracks plot tracks.csv b.png --picture marks.csv --camera camera.toml")
        .exits(2)
        .says("not a JPEG or a PNG");
}
