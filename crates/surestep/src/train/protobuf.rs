//! Writes protocol buffers, for ONNX and for TensorBoard.

/// The bytes of a message, to which fields are added by their numbers.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

/// The wire types.
const VARINT: u64 = 0;
const EIGHT_BYTES: u64 = 1;
const COUNTED: u64 = 2;
const FOUR_BYTES: u64 = 5;

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    pub fn number(self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | VARINT).varint(value)
    }

    pub fn double(self, field: u64, value: f64) -> Self {
        self.varint(field << 3 | EIGHT_BYTES).raw(&value.to_le_bytes())
    }

    pub fn single(self, field: u64, value: f32) -> Self {
        self.varint(field << 3 | FOUR_BYTES).raw(&value.to_le_bytes())
    }

    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        self.varint(field << 3 | COUNTED).varint(bytes.as_ref().len() as u64).raw(bytes.as_ref())
    }

    pub fn message(self, field: u64, message: Self) -> Self {
        self.bytes(field, message.0)
    }
}
