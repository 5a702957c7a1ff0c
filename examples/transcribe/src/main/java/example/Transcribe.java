package example;

import com.google.gson.JsonParser;
import dev.tfxla.XlaMode;
import dev.tfxla.XlaModel;
import dev.tfxla.XlaOptions;
import dev.tfxla.XlaResult;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ShortBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import javax.sound.sampled.AudioFormat;
import javax.sound.sampled.AudioInputStream;
import javax.sound.sampled.AudioSystem;
import javax.sound.sampled.UnsupportedAudioFileException;
import org.tensorflow.ndarray.StdArrays;
import org.tensorflow.types.TFloat32;

/** Prints what is said in a WAV file. */
public final class Transcribe {
  private static final AudioFormat WAV2VEC2_AUDIO = new AudioFormat(16_000, 16, 1, true, true);

  private Transcribe() {}

  public static void main(String[] args) throws IOException, UnsupportedAudioFileException {
    if (args.length != 2) {
      throw new IllegalArgumentException("Give the model's folder and a WAV file.");
    }
    Path folder = Path.of(args[0]);
    float[][] batch = {normalised(samples(new File(args[1])))};

    // Keras marked one convolution for XLA, which would compile again for each length of clip.
    XlaOptions options = XlaOptions.builder().mode(XlaMode.OFF).build();
    try (XlaModel model = options.load(folder);
        TFloat32 audio = TFloat32.tensorOf(StdArrays.ndCopyOf(batch));
        XlaResult result = model.call(Map.of("input_values", audio))) {
      float[][] logits = StdArrays.array3dCopyOf((TFloat32) result.get("logits"))[0];
      System.out.println(decode(logits, letters(folder)));
    }
  }

  private static double[] samples(File file) throws IOException, UnsupportedAudioFileException {
    try (AudioInputStream original = AudioSystem.getAudioInputStream(file);
        AudioInputStream converted = AudioSystem.getAudioInputStream(WAV2VEC2_AUDIO, original)) {
      ShortBuffer samples = ByteBuffer.wrap(converted.readAllBytes()).asShortBuffer();
      return IntStream.range(0, samples.limit()).mapToDouble(samples::get).toArray();
    }
  }

  private static float[] normalised(double[] samples) {
    double mean = Arrays.stream(samples).average().orElse(0);
    double squares = 0;
    for (double sample : samples) {
      squares += (sample - mean) * (sample - mean);
    }
    double deviation = Math.sqrt(squares / samples.length + 1e-7);
    float[] result = new float[samples.length];
    for (int i = 0; i < result.length; i++) {
      result[i] = (float) ((samples[i] - mean) / deviation);
    }
    return result;
  }

  private static Map<Integer, String> letters(Path folder) throws IOException {
    Map<Integer, String> letters = new HashMap<>();
    JsonParser.parseString(Files.readString(folder.resolve("assets.extra/vocab.json")))
        .getAsJsonObject()
        .asMap()
        .forEach((letter, index) -> letters.put(index.getAsInt(), letter));
    return letters;
  }

  /** The best letter for each frame, less repeats and blanks. */
  private static String decode(float[][] logits, Map<Integer, String> letters) {
    StringBuilder text = new StringBuilder();
    int previous = -1;
    for (float[] frame : logits) {
      int best = 0;
      for (int i = 1; i < frame.length; i++) {
        best = frame[i] > frame[best] ? i : best;
      }
      text.append(best == previous ? "" : letters.get(best));
      previous = best;
    }
    return text.toString().replace("<pad>", "").replace('|', ' ').trim();
  }
}
