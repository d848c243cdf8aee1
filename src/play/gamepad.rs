//! A gamepad's sticks and buttons.

use gilrs::{Axis, Button, EventType, Gilrs};

use super::controls::Controls;
use super::screen::Press;

/// The axis of each of an environment's sticks.
const AXES: [Axis; 4] = [Axis::RightStickX, Axis::RightStickY, Axis::LeftStickY, Axis::LeftStickX];
/// A stick that is pushed all the way is worth this many presses of its key.
const NOTCHES: f32 = 4.0;

/// Every gamepad that is plugged in.
pub struct Gamepads(Option<Gilrs>);

impl Gamepads {
    /// With none that can be read, the keys still work.
    pub fn open() -> Self {
        Self(Gilrs::new().ok())
    }

    /// Moves the sticks that were moved, and returns the buttons that were pressed.
    pub fn poll(&mut self, controls: &mut Controls) -> Vec<Press> {
        let mut presses = Vec::new();
        while let Some(event) = self.0.as_mut().and_then(Gilrs::next_event) {
            match event.event {
                EventType::AxisChanged(axis, tilt, _) => {
                    AXES.iter()
                        .position(|known| *known == axis)
                        .into_iter()
                        .for_each(|place| controls.tilt(place, NOTCHES * tilt));
                }
                EventType::ButtonPressed(Button::South | Button::Start, _) => presses.push(Press::Enter),
                EventType::ButtonPressed(Button::East, _) => presses.push(Press::Discard),
                _ => {}
            }
        }
        presses
    }
}
