package dev.tfxla.spark;

import dev.tfxla.XlaOptions;
import dev.tfxla.internal.Log;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.UUID;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkFiles;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Sends a model's folder to the executors, as one archive. */
final class ModelArchive implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final String GRAPH = "saved_model.pb";
  private static final String TEXT_GRAPH = "saved_model.pbtxt";
  private static final String[] PARTS = {
    GRAPH, TEXT_GRAPH, "variables", "assets", "assets.extra/tfxla.json"
  };

  /** Unique. */
  final String name = "tfxla-" + UUID.randomUUID();

  final BroadcastBytes bytes = new BroadcastBytes();

  private final int opLibraries;

  private ModelArchive(int opLibraries) {
    this.opLibraries = opLibraries;
  }

  /** On the driver. */
  static ModelArchive ship(SparkSession spark, String folder, List<String> opLibraries) {
    ModelArchive archive = new ModelArchive(opLibraries.size());
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    try {
      Path given = new Path(folder);
      FileSystem files = given.getFileSystem(context.hadoopConfiguration());
      Path model = locate(files, given);
      try (ZipOutputStream zip = new ZipOutputStream(archive.bytes.writer(context))) {
        zip.setLevel(Deflater.NO_COMPRESSION); // weights hardly shrink
        for (int i = 0; i < opLibraries.size(); i++) {
          Path library = new Path(opLibraries.get(i));
          FileSystem its = library.getFileSystem(context.hadoopConfiguration());
          add(its, its.getFileStatus(library), opLibrary(i), zip);
        }
        for (String part : PARTS) {
          if (files.exists(new Path(model, part))) {
            add(files, files.getFileStatus(new Path(model, part)), part, zip);
          }
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(
          folder + " could not be packed. Check access to it, and room in spark.local.dir. " + e,
          e);
    }
    return archive;
  }

  /** On an executor. The folder lasts until {@link #deleteUnpacked}, or the executor's end. */
  java.nio.file.Path unpack() {
    java.nio.file.Path folder = unpacked(name).toPath();
    try (ZipInputStream zip = new ZipInputStream(bytes.reader())) {
      for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
        // A standalone worker keeps an executor's folder for ever. Parents are named first.
        java.nio.file.Path file = folder;
        file.toFile().deleteOnExit();
        for (String part : entry.getName().split("/", -1)) {
          file = Files.createDirectories(file).resolve(part);
          file.toFile().deleteOnExit();
        }
        Files.copy(zip, file, StandardCopyOption.REPLACE_EXISTING);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(
          "The model could not be unpacked. Check the room on the executor's disk. " + e, e);
    }
    return folder;
  }

  /** On an executor, once it is unpacked. */
  XlaOptions.Builder withOpLibraries(XlaOptions.Builder options) {
    for (int i = 0; i < opLibraries; i++) {
      options = options.opLibrary(unpacked(name).toPath().resolve(opLibrary(i)));
    }
    return options;
  }

  private static String opLibrary(int position) {
    return "op-libraries/" + position + ".so";
  }

  /** On an executor, which need not have unpacked it. */
  static void deleteUnpacked(String name) {
    File folder = unpacked(name);
    if (folder.exists() && !FileUtil.fullyDelete(folder)) {
      Log.warning("%s could not be deleted. That is tried again as the executor ends.", folder);
    }
  }

  private static File unpacked(String name) {
    return new File(SparkFiles.getRootDirectory(), name).getAbsoluteFile();
  }

  /** The folder itself, or the newest of its numbered versions. */
  private static Path locate(FileSystem files, Path given) throws IOException {
    Path folder = given;
    if (!holdsGraph(files, given) && files.exists(given)) {
      folder =
          Arrays.stream(files.listStatus(given, path -> path.getName().matches("\\d+")))
              .map(FileStatus::getPath)
              .max(Comparator.comparing(path -> new BigInteger(path.getName())))
              .orElse(given);
    }
    if (!holdsGraph(files, folder)) {
      throw new IllegalArgumentException(
          files.makeQualified(given) + " is no SavedModel. Give the folder that holds " + GRAPH);
    }
    return folder;
  }

  private static boolean holdsGraph(FileSystem files, Path folder) throws IOException {
    return files.exists(new Path(folder, GRAPH)) || files.exists(new Path(folder, TEXT_GRAPH));
  }

  private static void add(FileSystem files, FileStatus entry, String name, ZipOutputStream zip)
      throws IOException {
    if (entry.isDirectory()) {
      for (FileStatus child : files.listStatus(entry.getPath())) {
        add(files, child, name + "/" + child.getPath().getName(), zip);
      }
      return;
    }
    zip.putNextEntry(new ZipEntry(name));
    try (InputStream in = files.open(entry.getPath())) {
      in.transferTo(zip);
    }
  }
}
