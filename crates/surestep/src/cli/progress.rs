//! A progress bar on standard error, when that is a terminal.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use surestep_model::Watch;

const REDRAW: Duration = Duration::from_millis(200);

/// Runs `work`, and meanwhile draws what `watch` reports.
pub fn with_progress<T>(watch: &Watch, work: impl FnOnce() -> T) -> T {
    let (running, finished) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{wide_bar} {percent}% {elapsed}, {eta} left")
                .expect("the template is valid");
            let bar = ProgressBar::no_length().with_style(style);
            while finished.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                if let (done, total @ 1..) = watch.progress() {
                    bar.set_length(total);
                    bar.set_position(done);
                }
            }
            bar.finish_and_clear();
        });
        let result = work();
        drop(running);
        result
    })
}

/// Makes Ctrl-C ask `watch` to stop, and a second one end the program.
pub fn stop_on_interrupt(watch: &Arc<Watch>) {
    let watch = watch.clone();
    // Without a handler, Ctrl-C just ends the program.
    let _ = ctrlc::set_handler(move || if watch.is_stopped() { std::process::exit(130) } else { watch.stop() });
}
