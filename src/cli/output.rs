//! Standard output, for which a closed pipe is no error: the command goes on to its exit status.

use std::io::{self, BufWriter, Stdout, Write};

pub(super) struct Output {
    /// `None` once nobody reads.
    open: Option<BufWriter<Stdout>>,
}

impl Output {
    pub fn new() -> Self {
        Self {
            open: Some(BufWriter::with_capacity(64 << 10, io::stdout())),
        }
    }

    /// A command that is no gate may then stop early.
    pub fn is_closed(&self) -> bool {
        self.open.is_none()
    }

    fn attempt(
        &mut self,
        write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>,
    ) -> io::Result<()> {
        match self.open.as_mut().map_or(Ok(()), write) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.open = None;
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|out| out.write_all(bytes))
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush)
    }
}
