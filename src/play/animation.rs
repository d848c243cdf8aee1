//! Frames into a GIF.

use std::borrow::Cow;

use gif::{Encoder, Frame, Repeat};
use resvg::tiny_skia::{LineCap, LineJoin, Paint, PathBuilder, Pixmap, Stroke, Transform};

use crate::env::{Image, Sketch};

/// A sketch fits within this many pixels.
const SIZE: [f32; 2] = [560.0, 400.0];
/// Browsers slow down a frame that is shorter than two hundredths of a second, so short steps share a frame.
const SHORTEST: f64 = 0.035;
/// The shades from white to the colour of the lines.
const SHADES: u8 = 8;
const INK: [u8; 3] = [0, 84, 147];

/// A looping GIF in the making.
pub struct Animation {
    encoder: Option<Encoder<Vec<u8>>>,
    /// The steps in one frame.
    pub stride: usize,
    delay: u16,
}

impl Animation {
    /// For steps of this many seconds.
    pub fn new(step_seconds: f64) -> Self {
        let stride = (SHORTEST / step_seconds).ceil().max(1.0);
        Self { encoder: None, stride: stride as usize, delay: (100.0 * stride * step_seconds).round() as u16 }
    }

    fn add(&mut self, frame: Frame, is_last: bool) {
        let encoder = self.encoder.get_or_insert_with(|| {
            let mut encoder =
                Encoder::new(Vec::new(), frame.width, frame.height, &[]).expect("writing to memory cannot fail");
            encoder.set_repeat(Repeat::Infinite).expect("writing to memory cannot fail");
            encoder
        });
        encoder
            .write_frame(&Frame { delay: if is_last { 60 } else { self.delay }, ..frame })
            .expect("writing to memory cannot fail");
    }

    /// Adds a drawing. An episode's last is held for a moment.
    pub fn add_sketch(&mut self, sketch: &Sketch, is_last: bool) {
        let [[left, right], [bottom, top]] = sketch.frame;
        let scale = (SIZE[0] / (right - left)).min(SIZE[1] / (top - bottom));
        let [width, height] = [right - left, top - bottom].map(|span| ((span * scale).round() as u16).max(1));
        let (mut pixels, mut path) =
            (Pixmap::new(width.into(), height.into()).expect("it has a size"), PathBuilder::new());
        for (place, [x, y]) in sketch.lines.iter().flat_map(|line| line.iter().enumerate()) {
            let extend = if place == 0 { PathBuilder::move_to } else { PathBuilder::line_to };
            extend(&mut path, (x - left) * scale, (top - y) * scale);
        }
        let stroke = Stroke { width: 2.0, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        path.finish()
            .iter()
            .for_each(|path| pixels.stroke_path(path, &Paint::default(), &stroke, Transform::identity(), None));

        let shade =
            |step: u8| INK.map(|ink| 255 - (u16::from(255 - ink) * u16::from(step) / u16::from(SHADES - 1)) as u8);
        let buffer = Cow::Owned(pixels.pixels().iter().map(|pixel| pixel.alpha() / (255 / SHADES + 1)).collect());
        self.add(
            Frame { width, height, buffer, palette: Some((0..SHADES).flat_map(shade).collect()), ..Frame::default() },
            is_last,
        );
    }

    /// Adds an environment's own picture.
    pub fn add_image(&mut self, Image { width, height, pixels }: &Image, is_last: bool) {
        self.add(Frame::from_rgb_speed(*width as u16, *height as u16, pixels, 30), is_last);
    }

    /// The file's bytes.
    pub fn finish(self) -> Vec<u8> {
        self.encoder.map(|encoder| encoder.into_inner().expect("writing to memory cannot fail")).unwrap_or_default()
    }
}
