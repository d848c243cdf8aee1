//! Which columns of a network's input are pictures, and the convolutions that read them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::kernels::LANES;

/// No run has the memory for a longer row, so a stored network that claims one is damaged.
const MOST_INPUTS: usize = 1 << 28;

/// One convolution, with no padding. It is followed by ReLU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "[usize; 3]", into = "[usize; 3]")]
pub struct Convolution {
    /// The channels that it gives: whole vectors of the kernels.
    pub filters: usize,
    /// The side of the square that each filter sees.
    pub kernel: usize,
    /// How far that square moves at a time.
    pub stride: usize,
}

impl Convolution {
    /// Those of Mnih et al. (2015), which need 36 pixels a side.
    pub const NATURE: [Self; 3] = [
        Self { filters: 32, kernel: 8, stride: 4 },
        Self { filters: 64, kernel: 4, stride: 2 },
        Self { filters: 64, kernel: 3, stride: 1 },
    ];
}

impl TryFrom<[usize; 3]> for Convolution {
    type Error = &'static str;

    fn try_from([filters, kernel, stride]: [usize; 3]) -> Result<Self, Self::Error> {
        let is_valid = (1..=1024).contains(&filters)
            && filters.is_multiple_of(LANES)
            && [kernel, stride].iter().all(|size| (1..=64).contains(size));
        let wanted = "filters that are a multiple of 16 up to 1024, and a kernel and a stride from 1 to 64";
        is_valid.then_some(Self { filters, kernel, stride }).ok_or(wanted)
    }
}

impl From<Convolution> for [usize; 3] {
    fn from(Convolution { filters, kernel, stride }: Convolution) -> Self {
        [filters, kernel, stride]
    }
}

/// Values in the order planes × height × width × channels. Planes are channels too, or stacked frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    /// The column of its first value.
    pub start: usize,
    /// Its planes, height, width and channels.
    pub shape: [usize; 4],
}

impl Picture {
    /// An array of two or more axes. Its height and width are the first two in a row whose smaller is the largest.
    pub fn of(start: usize, axes: &[usize]) -> Option<Self> {
        let (first, sides) = axes.windows(2).enumerate().rev().max_by_key(|(_, sides)| sides[0].min(sides[1]))?;
        let [planes, channels] = [&axes[..first], &axes[first + 2..]].map(|axes| axes.iter().product());
        Some(Self { start, shape: [planes, sides[0], sides[1], channels] })
    }

    /// The columns that it takes.
    pub fn columns(self) -> Range<usize> {
        self.start..self.start + self.shape.iter().product::<usize>()
    }

    /// The values that one filter sees.
    pub fn patch(self, convolution: Convolution) -> usize {
        self.shape[0] * convolution.kernel * convolution.kernel * self.shape[3]
    }

    /// What a convolution makes of it, if it is large enough.
    pub fn after(self, Convolution { filters, kernel, stride }: Convolution) -> Option<Self> {
        let side = |side: usize| Some(side.checked_sub(kernel)? / stride + 1);
        Some(Self { start: 0, shape: [1, side(self.shape[1])?, side(self.shape[2])?, filters] })
    }

    /// Whether it is large enough for these convolutions, one after another.
    pub fn fits(self, convolutions: &[Convolution]) -> bool {
        convolutions.iter().try_fold(self, |picture, &convolution| picture.after(convolution)).is_some()
    }
}

/// The pictures of an input, from left to right, each of which has convolutions of this shape to itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vision {
    /// None, for a network that is fully connected.
    pub pictures: Vec<Picture>,
    /// In order.
    pub convolutions: Vec<Convolution>,
}

impl Vision {
    /// Whether it can read rows of this many values.
    pub(super) fn fits(&self, inputs: usize) -> bool {
        let size = |picture: &Picture| picture.shape.into_iter().try_fold(1, usize::checked_mul);
        let is_within = |picture: &Picture| picture.start < inputs && size(picture).is_some_and(|size| size <= inputs);
        if inputs > MOST_INPUTS || !self.pictures.iter().all(is_within) {
            return false;
        }
        let edges = self.pictures.iter().map(|picture| picture.columns()).flat_map(|span| [span.start, span.end]);
        let reads = |picture: &Picture| !picture.columns().is_empty() && picture.fits(&self.convolutions);
        edges.chain([inputs]).is_sorted() && self.pictures.iter().all(reads) && !self.convolutions.is_empty()
    }

    /// Each convolution of each picture, between what it reads and what it gives.
    pub fn stages(&self) -> impl Iterator<Item = (Picture, Convolution, Picture)> {
        self.pictures.iter().flat_map(|&picture| {
            self.convolutions.iter().scan(picture, |seen, &convolution| {
                let given = seen.after(convolution)?;
                Some((std::mem::replace(seen, given), convolution, given))
            })
        })
    }

    /// The stretches of a row of `inputs` values that are in no picture: before each, and after the last.
    pub fn rest(&self, inputs: usize) -> impl Iterator<Item = Range<usize>> {
        let ends = self.pictures.iter().map(|picture| picture.start).chain([inputs]);
        let starts = [0].into_iter().chain(self.pictures.iter().map(|picture| picture.columns().end));
        starts.zip(ends).map(|(start, end)| start..end)
    }

    /// The length of such a row once each picture is replaced by what its convolutions give.
    pub fn encoded(&self, inputs: usize) -> usize {
        let depth = self.convolutions.len().max(1);
        let given = self.stages().skip(depth - 1).step_by(depth).map(|(.., given)| given.columns());
        self.rest(inputs).chain(given).map(|columns| columns.len()).sum()
    }

    /// The multiply-adds of one row.
    pub fn cost(&self) -> f64 {
        self.stages().map(|(seen, convolution, given)| (seen.patch(convolution) * given.columns().len()) as f64).sum()
    }

    /// The weights of the convolutions, and the values that they give for one row.
    pub fn sizes(&self) -> [usize; 2] {
        self.stages().fold([0; 2], |[weights, values], (seen, convolution, given)| {
            [weights + seen.patch(convolution) * convolution.filters, values + given.columns().len()]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn height_and_width_are_found_wherever_the_channels_and_frames_are() {
        for (axes, shape) in [
            (&[210, 160, 3][..], [1, 210, 160, 3]),
            (&[3, 64, 48], [3, 64, 48, 1]),
            (&[84, 84], [1, 84, 84, 1]),
            (&[4, 96, 96, 3], [4, 96, 96, 3]),
            (&[4, 3, 96, 96], [12, 96, 96, 1]),
            (&[7, 7, 8], [1, 7, 7, 8]),
        ] {
            assert_eq!(Picture::of(0, axes).unwrap().shape, shape);
        }
        assert_eq!(Picture::of(0, &[128]), None);
    }

    #[test]
    fn the_atari_network_gives_3136_values() {
        let picture = |side| Picture::of(2, &[4, side, side]).unwrap();
        let vision = Vision { pictures: vec![picture(84)], convolutions: Convolution::NATURE.into() };
        assert_eq!(vision.encoded(2 + 4 * 84 * 84 + 5), 2 + 3136 + 5);
        assert!(picture(36).fits(&Convolution::NATURE) && !picture(35).fits(&Convolution::NATURE));
    }
}
