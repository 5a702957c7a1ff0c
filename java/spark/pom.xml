<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.tfxla</groupId>
    <artifactId>tfxla-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <!-- It uses only what Scala 2.12 and 2.13 share, so one jar serves Spark 3.5 and 4. -->
  <artifactId>tfxla-spark</artifactId>
  <description>Applies a SavedModel to a Spark Dataset</description>

  <properties>
    <module.name>dev.tfxla.spark</module.name>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.tfxla</groupId>
      <artifactId>tfxla</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <!-- Not optional here: an executor has no main method in which to apply a plan's flags. -->
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>${jna.version}</version>
    </dependency>
    <dependency>
      <groupId>org.tensorflow</groupId>
      <artifactId>tensorflow-core-api</artifactId>
      <version>1.1.0</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.12</artifactId>
      <version>3.5.10</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>${junit.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
    </resources>
  </build>
</project>
