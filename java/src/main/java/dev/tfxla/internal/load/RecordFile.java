package dev.tfxla.internal.load;

import com.google.protobuf.ByteString;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Reads a TFRecord file. Each record is a length and the bytes, and each has a checksum. */
final class RecordFile {
  private static final int FRAME_BYTES = 16;

  /** Java 8 has no CRC32C. */
  private static final int[] CRC_TABLE = IntStream.range(0, 256).map(RecordFile::crcOf).toArray();

  private RecordFile() {}

  /** Its first records, as far as the limits allow. */
  static List<ByteString> start(Path file, int mostRecords, int mostBytes) throws IOException {
    List<ByteString> records = new ArrayList<>();
    long left = Files.size(file);
    long allowed = mostBytes;
    try (DataInputStream in =
        new DataInputStream(new BufferedInputStream(Files.newInputStream(file)))) {
      while (left > 0 && records.size() < mostRecords) {
        String damaged = "record " + (records.size() + 1) + " is damaged or cut off";
        long size =
            left < FRAME_BYTES
                ? -1
                : ByteBuffer.wrap(checked(in, 8, damaged)).order(ByteOrder.LITTLE_ENDIAN).getLong();
        if (size < 0 || size > left - FRAME_BYTES) {
          throw new IOException(damaged);
        } else if (size > allowed) {
          break;
        }
        records.add(ByteString.copyFrom(checked(in, (int) size, damaged)));
        left -= size + FRAME_BYTES;
        allowed -= size;
      }
    }
    return records;
  }

  private static byte[] checked(DataInputStream in, int size, String damaged) throws IOException {
    byte[] bytes = new byte[size];
    in.readFully(bytes);
    int crc = -1;
    for (byte each : bytes) {
      crc = crc >>> 8 ^ CRC_TABLE[(crc ^ each) & 0xff];
    }
    if (Integer.reverseBytes(in.readInt()) != Integer.rotateRight(~crc, 15) + 0xa282ead8) {
      throw new IOException(damaged);
    }
    return bytes;
  }

  private static int crcOf(int value) {
    int crc = value;
    for (int bit = 0; bit < 8; bit++) {
      crc = crc >>> 1 ^ (crc & 1) * 0x82f63b78;
    }
    return crc;
  }
}
