//! Smoothness of a movement, from its velocity (Balasubramanian et al. 2015).

use super::Spectrum;
use crate::math;

/// A parabola fitted to seven samples (Savitzky and Golay 1964): the weights of its value, and of its second derivative.
const VALUE: ([f64; 7], f64) = ([-2.0, 3.0, 6.0, 7.0, 6.0, 3.0, -2.0], 21.0);
const CURVATURE: ([f64; 7], f64) = ([5.0, 0.0, -3.0, -4.0, -3.0, 0.0, 5.0], 42.0);

/// The spectrum is padded to this many times the signal's length, but not past [`MAX_PADDED`].
const PADDING: usize = 16;
const MAX_PADDED: usize = 1 << 20;
/// The arc ends at this frequency in hertz, or earlier at the last one with this share of the largest magnitude.
const CUTOFF: f64 = 10.0;
const THRESHOLD: f64 = 0.05;

/// A movement after the one filter that every source goes through.
pub struct Kinematics {
    /// At each sample but the three at either end.
    pub speeds: Vec<f64>,
    mean_squared_jerk: f64,
    time_step: f64,
}

impl Kinematics {
    /// From rows of `width` components of velocity. `None` if they are too few to filter.
    pub fn new(velocities: &[f64], width: usize, time_step: f64) -> Option<Self> {
        let squared_norm = |window: &[f64], (weights, total): ([f64; 7], f64)| -> f64 {
            let component =
                |axis: usize| (0..7).map(|row| weights[row] * window[row * width + axis]).sum::<f64>() / total;
            (0..width).map(component).map(|value| value * value).sum()
        };
        let windows = velocities.windows(7 * width).step_by(width);
        let (speeds, jerks): (Vec<f64>, Vec<f64>) =
            windows.map(|window| (squared_norm(window, VALUE).sqrt(), squared_norm(window, CURVATURE))).unzip();
        let square = time_step * time_step;
        (speeds.len() > 1).then(|| Self {
            speeds,
            mean_squared_jerk: math::mean(&jerks) / (square * square),
            time_step,
        })
    }

    /// The root mean square of the jerk. Lower is smoother.
    pub fn jerk_rms(&self) -> f64 {
        self.mean_squared_jerk.sqrt()
    }

    /// −ln(T³ / peak speed² × ∫ jerk² dt), which depends on neither size nor duration. Higher is smoother. `None` for a
    /// movement with no speed or no jerk.
    pub fn log_dimensionless_jerk(&self) -> Option<f64> {
        let (duration, peak) =
            (self.speeds.len() as f64 * self.time_step, self.speeds.iter().copied().fold(0.0, f64::max));
        let scaled = duration * duration / peak;
        Some(-math::ln(scaled * scaled * self.mean_squared_jerk)).filter(|value| value.is_finite())
    }
}

/// Minus the length of the curve of a speed profile's normalised spectrum. Higher is smoother. `None` with no speed.
pub fn spectral_arc_length(speeds: &[f64], time_step: f64, spectrum: &mut Spectrum) -> Option<f64> {
    let unpadded = speeds.len().next_power_of_two();
    let size = (unpadded * PADDING).min(MAX_PADDED).max(unpadded);
    let mut magnitudes = spectrum.magnitudes(speeds, size);
    // No speed is negative, so the largest magnitude is the first.
    let peak = magnitudes[0];
    magnitudes.truncate((CUTOFF * size as f64 * time_step) as usize + 1);
    let last = magnitudes.iter().rposition(|magnitude| magnitude / peak >= THRESHOLD).filter(|&last| last > 0)?;
    let rises = magnitudes[..=last].windows(2).map(|pair| (pair[1] - pair[0]) / peak);
    Some(-rises.map(|rise| (1.0 / (last * last) as f64 + rise * rise).sqrt()).sum::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampled(count: u32, time_step: f64, velocity: impl Fn(f64) -> Vec<f64>) -> Kinematics {
        let rows: Vec<Vec<f64>> = (0..count).map(|step| velocity(f64::from(step) * time_step)).collect();
        Kinematics::new(&rows.concat(), rows[0].len(), time_step).unwrap()
    }

    /// A minimum-jerk reach, with three more samples at each end for the filter.
    fn reach(distance: f64, duration: f64) -> Kinematics {
        sampled(2006, duration / 2000.0, |time| {
            let share = time / duration - 2.5 / 2000.0;
            vec![distance / duration * 30.0 * share * share * (1.0 - share) * (1.0 - share)]
        })
    }

    #[test]
    fn jerk_has_its_closed_forms() {
        assert!((sampled(50, 0.05, |t| vec![1.5 * t * t, 7.0 + t, -2.0 * t * t]).jerk_rms() - 5.0).abs() < 1e-9);
        // On a circle at ω, the jerk is ω² times the speed.
        assert!(
            (sampled(500, 0.01, |t| vec![3.0 * math::sin(2.0 * t), 3.0 * math::cos(2.0 * t)]).jerk_rms() - 12.0).abs()
                < 0.01
        );
        assert!((reach(2.0, 4.0).jerk_rms() - 720f64.sqrt() * 2.0 / 64.0).abs() < 1e-4);
    }

    #[test]
    fn a_minimum_jerk_reach_has_one_dimensionless_jerk_at_any_size_and_pace() {
        for (distance, duration) in [(1.0, 1.0), (15.0, 0.2), (0.01, 30.0)] {
            assert!((reach(distance, duration).log_dimensionless_jerk().unwrap() + math::ln(204.8)).abs() < 1e-3);
        }
    }

    /// The first figure is the example of the method's authors, for a Gaussian bump sampled at 100 Hz.
    #[test]
    fn spectral_arc_length_has_the_published_value_and_falls_with_each_submovement() {
        let bump = |time: f64| math::exp(-5.0 * time * time);
        let arc = |count, speed: &dyn Fn(f64) -> f64| {
            let speeds: Vec<f64> = (0..count).map(|step| speed(f64::from(step) * 0.01 - 1.0)).collect();
            spectral_arc_length(&speeds, 0.01, &mut Spectrum::default())
        };
        let one = arc(200, &bump).unwrap();
        assert!((one + 1.41403).abs() < 1e-5, "{one}");
        assert!((arc(200, &|time| 9.0 * bump(time)).unwrap() - one).abs() < 1e-12);
        assert!(arc(400, &|time| bump(time) + bump(time - 2.0)).unwrap() < one - 0.5);
        assert_eq!(arc(200, &|_| 0.0), None);
    }

    #[test]
    fn a_movement_too_short_or_too_even_has_no_value() {
        assert!(Kinematics::new(&[1.0; 7], 1, 0.1).is_none());
        assert_eq!(sampled(20, 0.1, |_| vec![0.0]).log_dimensionless_jerk(), None);
    }
}
