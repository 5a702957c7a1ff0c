package dev.tfxla.spark;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Comparator;
import java.util.UUID;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkFiles;
import org.apache.spark.sql.SparkSession;
import scala.collection.Iterator;
import scala.collection.Seq;

/** Sends a model as one archive, since Spark refuses to send a folder from the driver's disk. */
final class ModelArchive implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final String[] GRAPHS = {"saved_model.pb", "saved_model.pbtxt"};
  private static final String[] OTHER_PARTS = {"variables", "assets", "assets.extra/tfxla.json"};

  /** Unique. */
  final String name;

  /** Where the driver serves it. */
  private final String address;

  private ModelArchive(String name, String address) {
    this.name = name;
    this.address = address;
  }

  /** On the driver. */
  static ModelArchive ship(SparkSession spark, String folder) {
    String name = "tfxla-" + UUID.randomUUID() + ".zip";
    // It must last for executors that start later. Spark deletes this folder when it stops.
    File archive = Paths.get(SparkFiles.getRootDirectory(), "tfxla-archives", name).toFile();
    try {
      Path given = new Path(folder);
      FileSystem files = given.getFileSystem(spark.sparkContext().hadoopConfiguration());
      pack(files, locate(files, given), archive);
    } catch (IOException e) {
      archive.delete();
      throw new UncheckedIOException(
          folder + " could not be packed. Check access to it, and room in spark.local.dir. " + e,
          e);
    }
    spark.sparkContext().addFile(archive.getPath());
    String address = null;
    for (Iterator<?> all = addedFiles(spark.sparkContext()).iterator(); all.hasNext(); ) {
      String each = all.next().toString();
      address = each.endsWith(name) ? each : address;
    }
    return new ModelArchive(name, address);
  }

  /** By reflection, since Scala 2.12 and 2.13 give the method different return types. */
  private static Seq<?> addedFiles(SparkContext context) {
    try {
      return (Seq<?>) SparkContext.class.getMethod("listFiles").invoke(context);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("tfxla-spark needs Spark 3.5 or 4.", e);
    }
  }

  /** On an executor. Returns the model's folder, which lasts as long as the archive does. */
  java.nio.file.Path unpack() {
    java.nio.file.Path folder = Paths.get(SparkFiles.getRootDirectory(), name + "-unpacked");
    try (ZipInputStream zip = new ZipInputStream(new BufferedInputStream(open()))) {
      for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
        Files.createDirectories(folder.resolve(entry.getName()).getParent());
        Files.copy(zip, folder.resolve(entry.getName()), StandardCopyOption.REPLACE_EXISTING);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(
          "The model could not be unpacked. Check the room on the executor's disk. " + e, e);
    }
    return folder;
  }

  /** Spark 4 withholds a context's files from the tasks of a Dataset, so those ask its server. */
  private InputStream open() throws IOException {
    File fetched = new File(SparkFiles.get(name));
    return fetched.exists()
        ? Files.newInputStream(fetched.toPath())
        : Channels.newInputStream(SparkEnv.get().rpcEnv().openChannel(address));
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
          files.makeQualified(given)
              + " is no SavedModel. Give the folder that holds "
              + GRAPHS[0]);
    }
    return folder;
  }

  private static boolean holdsGraph(FileSystem files, Path folder) throws IOException {
    return files.exists(new Path(folder, GRAPHS[0])) || files.exists(new Path(folder, GRAPHS[1]));
  }

  private static void pack(FileSystem files, Path folder, File archive) throws IOException {
    Files.createDirectories(archive.toPath().getParent());
    try (ZipOutputStream zip =
        new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(archive.toPath())))) {
      zip.setLevel(Deflater.NO_COMPRESSION); // weights hardly shrink
      for (String[] parts : new String[][] {GRAPHS, OTHER_PARTS}) {
        for (String part : parts) {
          if (files.exists(new Path(folder, part))) {
            add(files, files.getFileStatus(new Path(folder, part)), part, zip);
          }
        }
      }
    }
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
